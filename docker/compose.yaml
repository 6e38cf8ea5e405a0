# Two replicas behind HAProxy. Put ROOMSENSE_TOKEN into docker/.env first: see docs/deployment.md.
name: roomsense

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates its files; the default driver does not.

x-replica: &replica
  <<: *confined
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  stop_grace_period: 30s
  tmpfs: [/tmp] # for uploads
  environment:
    ROOMSENSE_TOKEN: ${ROOMSENSE_TOKEN:?put a secret into docker/.env}

services:
  # They share the certificate and the rooms. Numba's cache is not safe for two writers.
  a:
    <<: *replica
    volumes: ["state:/var/lib/roomsense", "cache-a:/var/cache/roomsense"]
  b:
    <<: *replica
    volumes: ["state:/var/lib/roomsense", "cache-b:/var/cache/roomsense"]

  haproxy:
    <<: *confined
    image: haproxy:3.2-alpine
    user: "10001:10001" # the owner of the key
    stop_signal: SIGTERM # The image's own signal waits for every WebSocket to close.
    depends_on:
      a: { condition: service_healthy }
      b: { condition: service_healthy }
    ports: ["8765:8765"]
    environment:
      REPLICA_A: a:8765
      REPLICA_B: b:8765
      ROOMSENSE_CERT: /var/lib/roomsense/cert.pem
      ROOMSENSE_KEY: /var/lib/roomsense/key.pem
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
      - state:/var/lib/roomsense:ro

volumes:
  state:
  cache-a:
  cache-b:
