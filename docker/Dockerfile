# From the repository's root: docker build -f docker/Dockerfile -t roomsense .

FROM python:3.14-slim-trixie AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY server server
COPY models models
RUN python3 -m venv --without-pip /opt/roomsense \
    && python3 -m pip --python /opt/roomsense/bin/python install --quiet --no-cache-dir .
# The image encoder goes into the image, so that no start needs the internet.
RUN ROOMSENSE_CACHE=/opt/roomsense/encoder /opt/roomsense/bin/roomsense pull \
    && chmod -R a+rX /opt/roomsense/encoder
COPY docker/healthcheck.py /opt/roomsense/

FROM python:3.14-slim-trixie
COPY --from=build /opt/roomsense /opt/roomsense
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/roomsense /var/cache/roomsense
# Kernels are compiled for the CPU that runs them, so they are kept in a volume.
ENV PATH=/opt/roomsense/bin:$PATH \
    HF_HUB_OFFLINE=1 \
    MPLCONFIGDIR=/var/cache/roomsense/matplotlib \
    NUMBA_CACHE_DIR=/var/cache/roomsense/numba \
    ROOMSENSE_CACHE=/opt/roomsense/encoder \
    ROOMSENSE_DATA_DIR=/var/lib/roomsense/rooms \
    ROOMSENSE_HOST=0.0.0.0 \
    ROOMSENSE_STATE_DIR=/var/lib/roomsense
USER 10001:10001
VOLUME ["/var/lib/roomsense", "/var/cache/roomsense"]
EXPOSE 8765
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
    CMD ["python", "/opt/roomsense/healthcheck.py"]
ENTRYPOINT ["roomsense"]
CMD ["serve"]
