"""Walk a simulated phone through a generated room, and have a second one find that room."""

import os
import sys
import threading
import time
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from roomsense.cli.options import number, output_path

FPS = 30
SEED = 13
_BROWSER_START_SECONDS = 3


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--picture", type=output_path, default=Path("roomsense-demo.png"))
    parser.add_argument("--seconds", type=number(float, 0.1, 120), default=8, help="of walking")
    parser.add_argument("--seed", type=number(int, 0), default=SEED, help="which room")
    parser.add_argument("--no-viewer", action="store_true", help="open no browser, and exit")


def run(args: Namespace) -> None:
    from roomsense.client.encoded import EncodedFrames
    from roomsense.client.local_server import local_server
    from roomsense.client.replay import replay
    from roomsense.client.report import format_report, summarise
    from roomsense.synthetic.phone import walk
    from roomsense.synthetic.room import generate_room

    print("Starting a server. The first start compiles, for up to a minute.", flush=True)
    with local_server("--model", "sparse") as server:
        views = walk(generate_room(args.seed), round(args.seconds * FPS))
        frames = EncodedFrames.encode((step / FPS, view.frame) for step, view in enumerate(views))
        viewer = server.url.replace("ws", "http", 1).removesuffix("v1/stream")
        is_watched = not args.no_viewer and _open_in_browser(viewer)
        print(f"Streaming 256x192 depth and colour at {FPS} Hz to {server.url}\n", flush=True)
        # A named room outlasts its session, so the viewer still has it after a reload.
        hello = {"room": f"Generated room {args.seed}"}
        logs = replay(frames, server.url, hello, keep_labels=True)
        print(format_report(summarise(logs)))
        logs[0].cloud(frames).save(None, args.picture)
        print(f"\nThe labelled room: {args.picture}")
        _second_phone(server.url, hello["room"], args.seed)
        if is_watched:
            with suppress(KeyboardInterrupt):
                print(f"The viewer stays at {viewer} until Ctrl-C.", flush=True)
                while True:
                    time.sleep(3600)  # On Windows, Ctrl-C ends a sleep but no other wait.


def _second_phone(url: str, room: str, seed: int) -> None:
    """It starts at another heading and origin, and sends frames until the server has placed it."""
    import numpy as np

    from roomsense.client.connection import Client
    from roomsense.frames.motion import in_other_world
    from roomsense.geometry.rotations import random_origin
    from roomsense.synthetic.phone import walk
    from roomsense.synthetic.room import generate_room

    print("\nA second phone joins, with a heading and an origin of its own.", flush=True)
    world = random_origin(np.random.default_rng(seed), "z")
    with Client(url, room=room, up="z") as client:
        for count, view in enumerate(walk(generate_room(seed), 5 * FPS), 1):
            if (result := client.label(in_other_world(view.frame, world))).located:
                found = np.reshape(client.scene()["room_pose"] or [], (4, 4))
                error = np.linalg.norm((found - world)[:3, 3])
                print(f"It found the room after {count} frames, to within {100 * error:.1f} cm.")
                return
            time.sleep(1 / FPS)
    print(f"It could not tell where it is ({result.search}), and wrote nothing to the room.")


def _open_in_browser(url: str) -> bool:
    """Only for someone at a terminal and a screen: a script must not wait for Ctrl-C."""
    # Without a display, webbrowser would start a text browser in this terminal.
    has_screen = sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    if not (has_screen and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    try:
        browser = webbrowser.get()
    except webbrowser.Error:
        return False
    # Some browsers return only when their window closes.
    threading.Thread(target=browser.open, args=[url], daemon=True).start()
    time.sleep(_BROWSER_START_SECONDS)
    return True
