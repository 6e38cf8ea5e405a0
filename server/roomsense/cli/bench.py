"""Time the pipeline and its parts beside the stock pipeline and the peers."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from roomsense.cli.options import add_json, number

if TYPE_CHECKING:
    from roomsense.frame import Frame


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--frames", type=Path, help="a recording or dataset (default: generated)")
    parser.add_argument("--rooms", type=Path, help="a dataset of whole rooms (default: generated)")
    parser.add_argument(
        "--count", type=number(int, 1), default=16, help="frames; rooms are a quarter"
    )
    add_json(parser)


def run(args: Namespace) -> None:
    import numpy as np

    from roomsense.evaluation.bench import bench
    from roomsense.synthetic.phone import walk
    from roomsense.synthetic.room import generate_room
    from roomsense.synthetic.scanner import scan
    from roomsense.tables import format_table
    from roomsense.threads import cores

    room_count, rng = -(-args.count // 4), np.random.default_rng(0)
    if args.frames:
        frames = _sample(args.frames, args.count)
    else:
        frames = [view.frame for view in walk(generate_room(0), args.count)]
    if args.rooms:
        rooms = _sample(args.rooms, room_count)
    else:
        rooms = [scan(generate_room(seed), rng).frame for seed in range(room_count)]
    print(f"Timing on {cores()} cores; this takes a minute or two.", file=sys.stderr)
    rows = [
        {**asdict(r), "ratio": r.peer_ms and r.peer_ms / r.ours_ms} for r in bench(frames, rooms)
    ]
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    lines = [("inputs", "task", "against", "ours ms", "theirs ms", "faster")]
    for row in rows:
        theirs = (
            (f"{row['peer_ms']:.2f}", f"{row['ratio']:.1f}x") if row["ratio"] else ("absent", "")
        )
        lines.append((row["inputs"], row["task"], row["peer"], f"{row['ours_ms']:.2f}", *theirs))
    print(format_table(lines, left=3))
    if not all(row["ratio"] for row in rows):
        print('\nFor the absent peers: pip install ".[peers]"')


def _sample(path: Path, count: int) -> "list[Frame]":
    from roomsense.formats.datasets import open_dataset
    from roomsense.formats.recordings import is_recording, open_recording

    if not is_recording(path):
        return [example.frame for example in open_dataset(path, None, "test").spread(count)]
    recording = open_recording(path)
    step = max(recording.length // count, 1)
    return [frame for _, frame in islice(recording.frames(True), 0, step * count, step)]
