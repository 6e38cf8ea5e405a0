"""Print the QR code and links for a server that runs as a service."""

from argparse import ArgumentParser, Namespace

from roomsense.protocol import DEFAULT_PORT
from roomsense.support.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "As for serve, each option is also a key of the file, and a variable."
    parser.add_argument("--config", metavar="FILE", help="the server's settings")
    parser.add_argument("--host", help="as phones reach it (default: this machine's addresses)")
    parser.add_argument("--port", metavar="N", help=f"default: {DEFAULT_PORT}")
    parser.add_argument("--token", help="default: the kept one")
    parser.add_argument("--cert", metavar="PEM", help="default: the kept one")
    parser.add_argument("--state-dir", metavar="DIR", help="where the server keeps them")


def run(args: Namespace) -> None:
    from roomsense.service import credentials
    from roomsense.service.lan import invitation
    from roomsense.service.settings import Settings

    settings = Settings.gather(vars(args))
    if not settings.port:
        raise InputError("give --port the port that the server printed at its start")
    # Nothing is made here: a new certificate or token would not be the running server's.
    folder = credentials.state_folder(settings.state_dir)
    sha256 = credentials.certificate_sha256(settings.cert or folder / credentials.CERT_FILE)
    token = settings.token or credentials.read_token(folder / credentials.TOKEN_FILE)
    print(invitation(settings.host or "0.0.0.0", settings.port, token, sha256))
