"""Fails unless the server in this container is alive. One that is draining is alive."""

import os
import ssl
import sys
from http.client import HTTPSConnection

# Nothing secret is sent, and a user's own certificate need not name the loopback address.
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
port = int(os.environ.get("ROOMSENSE_PORT", "8765"))
connection = HTTPSConnection("127.0.0.1", port, timeout=4, context=context)
try:
    connection.request("GET", "/healthz")
    sys.exit(connection.getresponse().status != 200)
except OSError as error:
    sys.exit(f"no answer on port {port}: {error}")
