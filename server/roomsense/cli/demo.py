"""Walk a simulated phone through a generated room, against a real server."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from roomsense.cli.options import number, output_path

_FPS = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--picture", type=output_path, default=Path("roomsense-demo.png"))
    parser.add_argument("--seconds", type=number(float, 0.1, 120), default=8, help="of walking")
    parser.add_argument("--seed", type=number(int, 0), default=0, help="which room")


def run(args: Namespace) -> None:
    from roomsense.client.local_server import local_server
    from roomsense.client.replay import Tape, replay
    from roomsense.client.report import format_report, summarise
    from roomsense.synthetic.phone import walk
    from roomsense.synthetic.room import generate_room

    print("Starting a server. The first start compiles, for about half a minute.", flush=True)
    with local_server("--model", "sparse") as server:
        views = walk(generate_room(args.seed), round(args.seconds * _FPS))
        tape = Tape.encode((step / _FPS, view.frame) for step, view in enumerate(views))
        print(f"Streaming 256x192 depth and colour at {_FPS} Hz to {server.url}\n", flush=True)
        plays = replay(tape, server.url, {}, keep_labels=True)
    print(format_report(summarise(plays)))
    plays[0].cloud(tape).save(None, args.picture)
    print(f"\nThe labelled room: {args.picture}")
