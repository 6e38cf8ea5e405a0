"""Stream live depth from an iPhone or iPad on USB to a server."""

from argparse import ArgumentParser, Namespace

from roomsense.cli import connecting
from roomsense.support.errors import RoomsenseError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("app", choices=("record3d",), help="the app that runs on the device")
    parser.add_argument("--device", metavar="UDID", help="which one, if several are plugged in")
    connecting.add_session(parser)


def run(args: Namespace) -> None:
    from roomsense.client.bridge import forward
    from roomsense.client.connection import Client
    from roomsense.client.record3d import Record3D

    try:
        from record3d import Record3DStream
    except ModuleNotFoundError as error:
        raise RoomsenseError('the bridge needs an extra: pip install ".[record3d]"') from error

    with (
        Client(args.url, **connecting.session_options(args)) as client,
        Record3D(Record3DStream(), args.device) as device,
    ):
        print("Connected. Press the record button in Record3D, and open the viewer.", flush=True)
        labelled = forward(device.frames(not args.no_images), client)
    print(f"The stream has ended: {labelled} of its {device.captured} frames were labelled.")
