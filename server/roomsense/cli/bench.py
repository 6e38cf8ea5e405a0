"""Time this machine: beside the peers, at several sizes, and with ever more phones."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from roomsense.cli.connecting import add_link
from roomsense.cli.options import add_json, number
from roomsense.support.errors import InputError

if TYPE_CHECKING:
    from roomsense.evaluation.benchmarks.rows import Row
    from roomsense.frames.frame import Frame

_TABLES = (
    "peers", "sizes", "scans", "files", "start", "rooms", "scenes", "phones", "link", "busy",
    "fresh", "turning",
)  # fmt: skip
_SCAN_SIZES = 50_000, 1_000_000, 10_000_000


def add_arguments(parser: ArgumentParser) -> None:
    tables = f"any of {', '.join(_TABLES)}, or all (default: peers phones)"
    parser.add_argument("tables", nargs="*", type=str.lower, metavar="TABLE", help=tables)
    parser.add_argument("--frames", type=Path, help="a recording or dataset (default: generated)")
    parser.add_argument("--rooms", type=Path, help="a dataset of whole rooms (default: generated)")
    parser.add_argument(
        "--stream", type=Path, help="a recording that phones play (default: generated)"
    )
    add = parser.add_argument
    add("--split", help="of the dataset, for turning (default: its test split)")
    add("--count", type=number(int, 1), default=16, help="frames; rooms are a quarter")
    add("--most-points", type=number(int, _SCAN_SIZES[0]), default=_SCAN_SIZES[-1], metavar="N")
    add("--most-phones", type=number(int, 1), default=32, metavar="N")
    add("--seconds", type=number(float, 0.1), default=20, help="of the stream that phones play")
    add_link(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    from roomsense.evaluation.benchmarks.phones import advice
    from roomsense.evaluation.benchmarks.rows import format_rows
    from roomsense.formats.recordings import is_recording
    from roomsense.support.machine import cores

    if unknown := set(args.tables) - {*_TABLES, "all"}:
        raise InputError(f"no table {', '.join(unknown)}: give {', '.join(_TABLES)} or all")
    described = []
    tables = args.tables or ["peers", "phones"]
    if "all" in tables:
        has_labels = args.frames and not is_recording(args.frames)
        tables = [table for table in _TABLES if table != "turning" or has_labels]
    if args.link and "link" not in tables:
        raise InputError("--link is for the table link: run `roomsense bench link`")
    for table in tables:
        print(f"Timing {table} on {cores()} cores; this takes a few minutes.", file=sys.stderr)
        rows = list(_measure(table, args))
        described += [{"table": table, **row.described()} for row in rows]
        if not args.json:
            print(format_rows(rows), end="\n\n", flush=True)
            if table == "phones":
                print(advice(rows))
            elif any(row.peer and not row.peer_ms for row in rows):
                print('For the absent peers: pip install ".[peers]"\n')
    if args.json:
        print(json.dumps(described, indent=2))


def _measure(table: str, args: Namespace) -> Iterable[Row]:
    import numpy as np

    from roomsense.client.encoded import EncodedFrames
    from roomsense.evaluation.benchmarks import (
        busy,
        files,
        links,
        peers,
        phones,
        rooms,
        scans,
        scenes,
        sizes,
        turning,
    )
    from roomsense.evaluation.maps.walks import Walk, lap_of
    from roomsense.formats.datasets import open_dataset
    from roomsense.formats.recordings import open_recording
    from roomsense.synthetic.phone import walk
    from roomsense.synthetic.room import generate_room
    from roomsense.synthetic.scanner import scan

    scan_sizes = [size for size in _SCAN_SIZES if size <= args.most_points]
    match table:
        case "sizes":
            return sizes.frame_sizes(-(-args.count // 2))
        case "scans":
            return scans.scan_sizes(scan_sizes)
        case "files":
            return files.file_formats(scan_sizes)
        case "start":
            return scans.starts()
        case "rooms":
            walk_of_room = Walk.read(args.stream) if args.stream else lap_of(generate_room(0))
            return rooms.rooms(walk_of_room, args.most_points)
        case "scenes":
            return scenes.scene_times(args.most_points)
        case "turning":
            if args.frames is None:
                raise InputError("turning needs real labelled frames: give --frames nyuv2")
            data = open_dataset(args.frames, args.split, "test").spread(args.count)
            return turning.first_second(args.frames.name, data)
        case "phones" | "link" | "busy" | "fresh":
            lap = walk(generate_room(0), 20 * phones.FPS)
            stream = ((number / phones.FPS, view.frame) for number, view in enumerate(lap))
            frames = open_recording(args.stream).frames(True) if args.stream else stream
            played = list(islice(frames, round(args.seconds * phones.FPS)))
            name = args.stream.name if args.stream else "generated"
            if table == "link":
                return links.over_links(
                    name, played, [args.link] if args.link else links.USUAL_LINKS
                )
            if table == "busy":
                return busy.beside_other_work(name, EncodedFrames.encode(played), args.most_points)
            if table == "fresh":
                return busy.after_a_fresh_install(name, EncodedFrames.encode(played))
            return phones.phones(name, EncodedFrames.encode(played), args.most_phones)
    room_count, rng = -(-args.count // 4), np.random.default_rng(0)
    views = (view.frame for view in walk(generate_room(0), args.count))
    whole = (scan(generate_room(seed), rng).frame for seed in range(room_count))
    return peers.against_peers(
        _sample(args.frames, args.count) if args.frames else list(views),
        _sample(args.rooms, room_count) if args.rooms else list(whole),
    )


def _sample(path: Path, count: int) -> list[Frame]:
    from roomsense.formats.datasets import open_dataset
    from roomsense.formats.recordings import is_recording, open_recording

    if not is_recording(path):
        return [example.frame for example in open_dataset(path, None, "test").spread(count)]
    recording = open_recording(path)
    step = max(recording.length // count, 1)
    return [frame for _, frame in islice(recording.frames(True), 0, step * count, step)]
