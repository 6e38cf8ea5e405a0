"""Play a recording to a server, and report the latency."""

import json
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from roomsense.cli import options
from roomsense.cli.options import number


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, metavar="RECORDING", help="a folder or zip")
    parser.add_argument("--url", default=f"ws://127.0.0.1:{options.DEFAULT_PORT}")
    parser.add_argument("--token", help="default: ROOMSENSE_TOKEN")
    parser.add_argument("--clients", type=number(int, 1, 256), default=1)
    parser.add_argument(
        "--fps", type=number(float, 0), help="default: the recording's pace; 0: one frame at a time"
    )
    parser.add_argument(
        "--duration", type=number(float, 0.001), metavar="S", help="play to and fro for this long"
    )
    parser.add_argument("--no-images", action="store_true", help="send depth only")
    parser.add_argument("--model", help="one that the server offers")
    options.add_labels(parser)
    parser.add_argument("--budget-ms", type=number(float, 0), help="default: 33; 0: none")
    parser.add_argument(
        "-o", "--save", type=options.output_path, metavar="PLY", help="the labelled cloud"
    )
    parser.add_argument(
        "--picture", type=options.output_path, metavar="PNG", help="a picture of it"
    )
    options.add_json(parser)
    options.add_slimmer(parser)


def run(args: Namespace) -> None:
    from roomsense.client.connection import Client
    from roomsense.client.replay import Tape, replay
    from roomsense.client.report import format_report, summarise
    from roomsense.formats.recordings import open_recording

    hello = {name: getattr(args, name) for name in ("model", "labels", "budget_ms")}
    hello |= {
        "token": args.token or os.environ.get("ROOMSENSE_TOKEN"),
        **options.slimmer_options(args),
    }
    recording = open_recording(args.recording)
    Client(args.url, **hello).close()  # Fail before the slow encoding, not after.
    tape = Tape.encode(recording.frames(not args.no_images))
    is_saved = bool(args.save or args.picture)
    plays = replay(tape, args.url, hello, args.clients, args.fps, args.duration, is_saved)
    report = summarise(plays)
    print(json.dumps(report, indent=2) if args.json else format_report(report))
    if is_saved:
        plays[0].cloud(tape).save(args.save, args.picture)
