"""Play a recording to a server, and report the latency."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from roomsense.cli import connecting, options
from roomsense.cli.options import number
from roomsense.support.errors import InputError

_SIMPLIFIER = ("simplify", "cell", "ratio", "cluster_size")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recording", type=Path, metavar="RECORDING", help="a folder, zip or recorded session"
    )
    connecting.add_session(parser)
    connecting.add_link(parser)
    options.add_up(parser)
    parser.add_argument("--clients", type=number(int, 1, 256), default=1)
    parser.add_argument(
        "--fps", type=number(float, 0), help="default: the recording's pace; 0: one frame at a time"
    )
    parser.add_argument(
        "--duration", type=number(float, 0.001), metavar="S", help="play to and fro for this long"
    )
    parser.add_argument(
        "--new-origin", type=number(int, 0), nargs="?", const=0, metavar="SEED",
        help="play it at a random heading and origin, as a later AR session would see it",
    )  # fmt: skip
    parser.add_argument(
        "-o", "--save", type=options.output_path, metavar="PLY", help="the labelled cloud"
    )
    parser.add_argument(
        "--picture", type=options.output_path, metavar="PNG", help="a picture of it"
    )
    options.add_json(parser)
    options.add_slimmer(parser)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from roomsense.client.connection import Client
    from roomsense.client.replay import replay
    from roomsense.client.report import format_report, summarise
    from roomsense.client.streamed import frames_to_play
    from roomsense.formats.recordings import open_recording
    from roomsense.frames.compression import COMPRESSIONS

    if any(
        out and out.exists() and out.samefile(args.recording) for out in (args.save, args.picture)
    ):
        raise InputError(f"writing to {args.recording} would replace the recording")
    recording = open_recording(args.recording, args.up)
    given = connecting.session_options(args) | options.slimmer_options(args)
    hello = _inherited(recording.hello, given)
    if args.new_origin is not None:
        hello.pop("space", None)  # The frames are no longer in it.
    hello |= given
    if args.link:
        hello.setdefault("compression", list(COMPRESSIONS))
    with Client(args.url, **hello, up=recording.up) as probe:  # It fails before the slow encoding.
        compression = probe.ready.get("compression")
    frames = frames_to_play(recording, not args.no_images, args.new_origin, compression)
    is_saved = bool(args.save or args.picture)
    total = None if args.duration else recording.length
    with tqdm(
        desc="playing", total=total, unit=" frames", leave=False, delay=2, mininterval=1
    ) as bar:
        logs = replay(
            frames,
            args.url,
            hello,
            args.clients,
            args.fps,
            args.duration,
            is_saved,
            bar.update,
            args.link,
        )
    report = summarise(logs)
    print(json.dumps(report, indent=2) if args.json else format_report(report))
    if is_saved:
        logs[0].cloud(frames, recording.orientation if args.new_origin is None else None).save(
            args.save, args.picture
        )


def _inherited(recorded: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Only what shapes the labels: a file must not choose the room that it is played into."""
    names = ["model", "labels", "budget_ms", "fuse", "space", "k"]
    if not given.keys() & _SIMPLIFIER:  # One simplifier's settings do not suit another.
        names += _SIMPLIFIER
    return {name: recorded[name] for name in names if name in recorded}
