"""The trials of soak.py that need large saved rooms."""

import shutil
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

from roomsense import Client, Pipeline
from roomsense.geometry.voxels import cell_keys
from roomsense.room.room import Room
from roomsense.room.snapshot import VOXEL
from roomsense.room.store import RoomStore
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from serving import ask, floor_at, http, request_export, rooms, running, stream
from viewing import steady_walk, viewing

VOXELS = 900_000


def save_building(store, names):
    """A scanned, furnished room, repeated on a 10 m grid until there are 900,000 voxels."""
    pipeline = Pipeline("sparse", fuse=True)
    for view in walk(generate_room(13), 60):
        pipeline.label(view.frame)
    one = pipeline.memory.room.columns("points", "toward", "evidence", "weights")
    places = list(product(range(10, 90, 10), range(10, 90, 10), [0]))
    columns = {name: np.concatenate([one[name]] * len(places))[:VOXELS] for name in one}
    columns["points"] += np.repeat(np.float32(places), len(one["points"]), axis=0)[:VOXELS]
    keys, rows = np.unique(cell_keys(columns["points"], VOXEL), return_index=True)
    room = Room(pipeline.model.classes, "y", name=names[0], space="anchor")
    room.restore(keys, np.ones(len(keys), int), {n: c[rows] for n, c in columns.items()})
    room.rebuild_field()
    store.save(room)
    for name in names[1:]:
        shutil.copy(store.path(names[0]), store.path(name))
    print(f"{len(names)} saved rooms of {len(room):,} voxels")


@contextmanager
def watching_memory(server):
    process, is_done = psutil.Process(server.process.pid), threading.Event()
    seen = SimpleNamespace(now=lambda: process.memory_info().rss / 1e6)
    seen.start = seen.peak = seen.now()

    def sample():
        with suppress(psutil.NoSuchProcess):
            while not is_done.wait(0.01):
                seen.peak = max(seen.peak, seen.now())

    threading.Thread(target=sample).start()
    try:
        yield seen
    finally:
        is_done.set()


def change(stack, server, name):
    """Join a room and add to it. Returns the seconds until `ready`, or the refusal."""
    started = time.perf_counter()
    connection, ready = stack.enter_context(stream(server, name, space="anchor"))
    seconds = time.perf_counter() - started
    if ready["type"] != "ready":
        return ready["code"]
    assert ask(connection, floor_at(0))["type"] == "labels"
    return seconds


def timed_stop(server, store, names):
    listed, before = rooms(server), store.count_voxels("untouched")
    started = time.perf_counter()
    server.process.terminate()
    status, seconds = server.process.wait(), time.perf_counter() - started
    saved = sum(len(store.load(name)) == listed[name]["voxels"] != before for name in names)
    print(f"the stop took {seconds:.1f} s, saved {saved} of {len(names)}, and ended with {status}")


def exports(folder, changed=3):
    store, names = RoomStore(folder), [f"changed {number}" for number in range(changed)]
    save_building(store, ["large", "untouched", *names])
    options = "--data-dir", folder, "--memory-mb", 6000
    with running(folder, *options) as server, ExitStack() as stack:
        memory = stack.enter_context(watching_memory(server))
        kinds = product(("json", "ply"), ("indoor", "arkit", "nyu13", "nyu40"))
        for form, labels in (list(kinds) * 4)[:30]:
            stack.enter_context(request_export(server, f"room=large&format={form}&labels={labels}"))
        time.sleep(0.5)
        print(f"hello in a new room: {change(stack, server, 'new'):.2f} s")
        worst = max(change(stack, server, name) for name in names)
        print(f"hello in a large saved room: {worst:.2f} s at worst; peak {memory.peak:.0f} MB")
        timed_stop(server, store, ["new", *names])


def reloads(folder):
    save_building(RoomStore(folder), ["large"])
    with running(folder, "--data-dir", folder) as server, watching_memory(server) as memory:
        for _ in range(36):
            with viewing(server) as viewer:
                viewer.send("watch", source="room:large")
                received = 0
                while received < 0.99 * VOXELS:
                    received += len(viewer.receive().get("voxels", {"labels": b""})["labels"])
                    viewer.send("ack")
        with viewing(server) as viewer, Client(server.url, up="z", budget_ms=0) as client:
            viewer.watch_session(client)
            for frame in steady_walk(20):
                client.label(frame)
            started = time.perf_counter()
            viewer.until(lambda: viewer.objects)
            print(f"a live session's objects came {time.perf_counter() - started:.1f} s later")
        added, peak = memory.now() - memory.start, memory.peak - memory.start
        print(f"36 reloads added {added:.0f} MB to {memory.start:.0f}, and {peak:.0f} at the peak")


def memory(folder):
    store, names = RoomStore(folder), [f"room {number}" for number in range(20)]
    save_building(store, ["untouched", *names])
    options = "--data-dir", folder, "--memory-mb", 1500
    with running(folder, *options) as server, ExitStack() as stack:
        seen = stack.enter_context(watching_memory(server))
        with ThreadPoolExecutor(4) as pool:
            paths = [f"/v1/rooms/export?room=room+{n}&format=json" for n in range(8)]
            answers = pool.map(lambda path: http(server, path)[0], paths)
            outcomes = {name: change(stack, server, name) for name in names}
        joined = [name for name in names if outcomes[name] != "server_full"]
        print(f"{len(joined)} joined, the others got server_full; exports: {Counter(answers)}")
        timed_stop(server, store, joined)
        print(f"peak {seen.peak:.0f} MB under a limit of 1500")


TRIALS = {
    "exports": exports,
    "stop": lambda folder: exports(folder, changed=30),
    "reloads": reloads,
    "memory": memory,
}


def run(name):
    with tempfile.TemporaryDirectory() as folder:
        TRIALS[name](Path(folder))
