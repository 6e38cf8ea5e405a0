"""Write a picture of the viewer on the demo's room. docs/viewer.md gives the command."""

import io
import sys
import time

from chromium import launched
from PIL import Image
from playwright.sync_api import expect

from roomsense.cli.demo import FPS, SEED
from roomsense.client.connection import Client
from roomsense.client.local_server import local_server
from roomsense.frames.packed import frame_template
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from viewing import site


def shoot(page, server, seed):
    frames = [frame_template(view.frame) for view in walk(generate_room(seed), 8 * FPS)]
    with Client(server.url, up="z", room=f"Generated room {seed}", space="demo") as client:
        for frame in frames:
            due = time.monotonic() + 1 / FPS
            client.send(frame)
            client.receive()
            time.sleep(max(due - time.monotonic(), 0))
        # The page opens last, as drawing without a GPU would slow the server down.
        page.goto(site(server))
        expect(page.locator("#facts")).to_contain_text("objects")
        page.wait_for_selector("#stage[aria-busy=false]")
        return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


if __name__ == "__main__":
    with local_server("--model", "sparse") as running, launched() as browser:
        opened = browser.new_page(viewport={"width": 1200, "height": 760})
        shoot(opened, running, SEED).save(sys.argv[1], optimize=True)
