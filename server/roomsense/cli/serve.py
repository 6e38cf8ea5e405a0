"""Label depth frames that arrive over a WebSocket."""

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from roomsense.cli.options import add_provider, add_slimmer
from roomsense.protocol import DEFAULT_PORT
from roomsense.support.startup import loading_quickly


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Each option is also a key of the file, and a variable: ROOMSENSE_DATA_DIR."
    parser.add_argument("--config", metavar="FILE", help="settings in TOML")
    parser.add_argument(
        "--model", action="append", help="a name or folder; may be repeated, the default first"
    )
    add_provider(parser)
    parser.set_defaults(provider=None)
    parser.add_argument("--profile", metavar="FILE", help="written by `roomsense tune`")
    parser.add_argument("--threads", metavar="N", help="default: the cores that it may use")

    network = parser.add_argument_group("network").add_argument
    network("--lan", action="store_const", const=True, help="for phones: TLS, a token, a QR code")
    network("--host", help="default: 127.0.0.1; beyond loopback it needs --token, and uses TLS")
    network("--port", metavar="N", help=f"default: {DEFAULT_PORT}; 0: any")
    network("--token", help="clients must send it")
    network("--cert", metavar="PEM", help="your own certificate")
    network("--key", metavar="PEM", help="its key")
    network("--state-dir", metavar="DIR", help="where a made certificate and token are kept")
    network("--allow-origin", action="append", metavar="URL", help="of a web page of your own")

    storage = parser.add_argument_group("storage").add_argument
    storage("--data-dir", metavar="DIR", help="for named rooms; default: in the user's data folder")
    storage("--save-rooms", action=BooleanOptionalAction, help="default: yes")
    storage("--record", metavar="DIR", help="save sessions here, images included, for `replay`")
    storage("--latency-log", metavar="FILE", help="append a JSON line a frame")

    limits = parser.add_argument_group("limits").add_argument
    limits("--max-sessions", metavar="N", help="default: 32")
    limits("--max-rooms", metavar="N", help="named rooms; default: 64")
    limits("--room-voxels", metavar="N", help="the size of a room's memory; default: 1000000")
    limits("--memory-mb", metavar="N", help="default: about 4000, or half the machine's if less")
    limits("--idle-seconds", metavar="S", help="close a silent client; default: 300")
    add_slimmer(parser)


def run(args: Namespace) -> None:
    with loading_quickly():
        from roomsense.service.process import serve
        from roomsense.service.settings import Settings

    settings = Settings.gather(vars(args))
    if settings.threads:
        os.environ["ROOMSENSE_THREADS"] = str(settings.threads)
    serve(settings)
