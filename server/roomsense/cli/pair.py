"""Print the QR code and links for a server that runs as a service."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from roomsense.cli.options import DEFAULT_PORT, number


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="0.0.0.0", help="as phones reach it (default: the LAN's)")
    parser.add_argument("--port", type=number(int, 1, 65535), default=DEFAULT_PORT)
    parser.add_argument("--token", help="default: ROOMSENSE_TOKEN, or the kept one")
    parser.add_argument("--cert", type=Path, help="default: the kept one")
    parser.add_argument("--state-dir", type=Path, help="where the server keeps them")


def run(args: Namespace) -> None:
    from roomsense.service import credentials
    from roomsense.service.lan import invitation

    # Nothing is made here: a new certificate or token would not be the running server's.
    folder = credentials.state_folder(args.state_dir)
    sha256 = credentials.certificate_sha256(args.cert or folder / credentials.CERT_FILE)
    token = args.token or os.environ.get("ROOMSENSE_TOKEN")
    token = token or credentials.read_token(folder / credentials.TOKEN_FILE)
    print(invitation(args.host, args.port, token, sha256))
