"""Measure locating and following: python -m roomsense.evaluation.maps DATA [TABLE ...]"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations
from pathlib import Path

import numpy as np

from roomsense.evaluation.benchmarks.rooms import PEER, locating_row, scan_visits
from roomsense.evaluation.benchmarks.rows import optional
from roomsense.evaluation.maps import faults, lookalikes
from roomsense.evaluation.maps.visits import try_visit, visit_row, visits_from
from roomsense.evaluation.maps.walks import Stream, Walk, lap_of, scanned
from roomsense.frames.frame import Frame
from roomsense.geometry.rotations import level_motion, random_origin
from roomsense.room.room import Room
from roomsense.segmenters.models import load_model
from roomsense.support.terminal import format_table
from roomsense.synthetic.room import generate_room

Rows = Iterator[list[object]]

_HOME, _HOME_AGAIN = "arkitscenes/40777060", "arkitscenes/40777063"
_AGAIN_TO_HOME = level_motion(np.radians(62.43), (-0.049, 1.491, 0.008))  # their best rigid fit
_OTHERS = "stray-room", "stray-table", "stray-kitchen", "3dscannerapp-corridor"
_STALLS = 2, 5, 10, 30  # seconds


class Tables:
    def __init__(self, data: Path, model: str, seed: int) -> None:
        self._model, self._rng = load_model(model), np.random.default_rng(seed)
        paths = [data / _HOME, data / _HOME_AGAIN, *(data / "recordings" / n for n in _OTHERS)]
        self._walks = [Walk.read(path, with_images=model != "sparse") for path in paths]
        self._home, self._again, *self._others = self._walks

    def visits(self) -> Rows:
        yield ["visits", "tries", "right", "wrong", "median time", "worst error"]
        room = self._scanned(self._home)
        yield self._visits(self._again.name, room, visits_from(self._again, 40), _AGAIN_TO_HOME)
        for walk in self._home, *self._others:
            room, half = self._scanned(walk.part(0, walk.seconds / 2)), walk.part(walk.seconds / 2)
            yield self._visits(f"{walk.name}, second half in first", room, visits_from(half, 16))
        for walk in self._home, *self._others:
            outcomes = [
                try_visit(self._model, self._scanned(walk.without(visit)), visit, self._rng)
                for visit in visits_from(walk, 10)
            ]
            yield visit_row(f"{walk.name}, each part in the rest", outcomes)

    def peer(self) -> Rows:
        yield ["one search", "CPU ms", "right"]
        room, parts = self._scanned(self._home), visits_from(self._again, 20)
        visits = scan_visits(self._model, room, parts, _AGAIN_TO_HOME, self._rng)
        row = locating_row(self._again.name, room, visits, optional(PEER))
        for name, who, ms in ("roomsense", "ours", row.ours_ms), ("Open3D", "theirs", row.peer_ms):
            yield [name, "absent" if ms is None else f"{ms:.0f}", row.details.get(who, "")]

    def strangers(self) -> Rows:
        yield ["visits from elsewhere", "tries", "let in"]
        rooms = {walk.name: self._scanned(walk) for walk in (self._home, *self._others)}
        tries = defaultdict[str, list[tuple[Room, Walk]]](list)
        for saved, here in permutations([self._home, *self._others], 2):
            tries["recordings"] += [(rooms[saved.name], each) for each in visits_from(here, 5)]
        for seed in self._rng.integers(1000, 1 << 30, 12).tolist():
            plain = generate_room(seed)
            room, twins = self._scanned(lap_of(plain)), lap_of(lookalikes.symmetric(plain))
            for name, there, here in [
                ("another generated room", room, lap_of(generate_room(seed + 1))),
                (
                    "the same walls, other furniture",
                    room,
                    lap_of(lookalikes.refurnished(plain, seed + 2)),
                ),
                ("the same walls, bare", room, lap_of(lookalikes.bare(plain))),
                ("a symmetric room, in itself", self._scanned(twins), twins),
            ]:
                tries[name] += [(there, each) for each in visits_from(here, 5)]
        for name, pairs in tries.items():
            outcomes = [try_visit(self._model, *pair, self._rng) for pair in pairs]
            yield [name, len(outcomes), sum(o.seconds is not None or o.wrote for o in outcomes)]

    def stalls(self) -> Rows:
        yield ["stalls of 2 to 30 s", "tries", "changed the epoch"]
        for walk in self._walks:
            unsure = [walk.without_confidence()] * (walk.frames[0].confidence is not None)
            changes = [
                faults.stall_changes_epoch(self._model, each, at, seconds)
                for each in (walk, *unsure)
                for seconds in _STALLS
                if walk.seconds > seconds + 2
                for at in self._rng.uniform(1, walk.seconds - seconds - 1, 6)
            ]
            yield [walk.name, len(changes), sum(changes)]

    def jumps(self) -> Rows:
        yield ["jumps", "tries", "back within 2 s", "misplaced"]
        for walk in self._walks:
            times = self._rng.uniform(2, walk.seconds - 2, 10)
            back = [faults.jump(self._model, walk, at, self._rng) for at in times]
            in_time = sum(each.seconds is not None and each.seconds <= 2 for each in back)
            yield [walk.name, len(back), in_time, sum(each.is_misplaced for each in back)]

    def spaces(self) -> Rows:
        yield ["with `space`, in a third of the room", "tries", "put right", "left out", "wrong"]
        for walk in self._home, *self._others[:3]:
            room = self._scanned(walk.part(0, walk.seconds / 3))
            for name, count in ("true", 4), ("wrong", 8):
                counts = [0, 0, 0]
                for start in np.linspace(0, 0.75 * walk.seconds, count):
                    world = np.eye(4) if name == "true" else random_origin(self._rng, walk.up)
                    placed, wrote = faults.join_with_space(
                        self._model, room, walk.part(start), world
                    )
                    is_wrong = placed.is_misplaced or (
                        placed.seconds is None and wrote and name != "true"
                    )
                    counts[2 if is_wrong else int(not wrote and placed.seconds is None)] += 1
                yield [f"{walk.name}, {name} coordinates", count, *counts]

    def anchors(self) -> Rows:
        yield ["anchors", "seen", "within 5 cm", "median", "worst"]
        first = Stream(self._model)
        for number, frame in enumerate(self._home.frames):
            first.pipeline.label(frame)
            if number % 2 == 0 and (pose := faults.anchor_in_view(frame)) is not None:
                first.pipeline.anchor(str(number), pose)
        room, again = first.leave(), self._again.moved(random_origin(self._rng, "z"))
        yield self._gaps("the other walk", Stream(self._model, room), again.frames)
        drifted = [frame for frame, _ in faults.drifting(again, self._rng)]
        yield self._gaps("the other walk, with drift", Stream(self._model, room), drifted)
        for walk in self._home, *self._others[:3]:
            drifted = [frame for frame, _ in faults.drifting(walk, self._rng)]
            yield self._gaps(f"{walk.name}, one walk with drift", Stream(self._model), drifted, 10)

    def _gaps(self, name: str, stream: Stream, frames: list[Frame], step: int = 0) -> list[object]:
        """With a `step`, anchors are placed on the way. Each counts as it was in its last sight."""
        gaps = defaultdict[str, list[float]](list)
        for number, frame in enumerate(frames):
            if stream.pipeline.label(frame).located and number % 2 == 0:
                for anchor, gap in faults.gaps_to_surface(stream, frame).items():
                    gaps[anchor].append(gap)
                if (
                    step
                    and number % step == 0
                    and (pose := faults.anchor_in_view(frame)) is not None
                ):
                    stream.pipeline.anchor(str(number), pose)
        last = 100 * np.array([np.median(each[-5:]) for each in gaps.values()])
        return [
            name,
            len(last),
            int(np.sum(last < 5)),
            f"{np.median(last):.1f} cm",
            f"{last.max():.1f} cm",
        ]

    def _scanned(self, walk: Walk) -> Room:
        return scanned(self._model, walk.frames)

    def _visits(
        self, name: str, room: Room, visits: Iterable[Walk], to_room: np.ndarray | None = None
    ) -> list[object]:
        return visit_row(
            name, [try_visit(self._model, room, v, self._rng, to_room) for v in visits]
        )


def main() -> None:
    names = "visits", "peer", "strangers", "stalls", "jumps", "spaces", "anchors"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with arkitscenes/ and recordings/")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(names)}")
    parser.add_argument("--model", default="sparse", help="any other also gets the images")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.tables) - set(names):
        parser.error(f"no table {', '.join(unknown)}")
    tables = Tables(args.data, args.model, args.seed)
    for name in args.tables or names:
        print(format_table(list(getattr(tables, name)())), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
