"""The page at /, judged by its pixels, its text and its socket."""

import io
import time

import msgpack
import numpy as np
import pytest
import trimesh
from chromium import Wire
from PIL import Image
from playwright.sync_api import expect

from roomsense.client.connection import Client
from roomsense.client.local_server import local_server
from roomsense.formats.scans import read_scan
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.labels import class_colors
from roomsense.synthetic.phone import phone_camera, render
from roomsense.synthetic.room import generate_room
from serving import eventually
from viewing import save_hall, site, steady_walk

TOKEN = "long enough + needs / quoting"
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;'


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """With TLS and a token, as `serve --lan` is, and with two saved rooms."""
    folder = tmp_path_factory.mktemp("server")
    save_hall(folder, "hall", 800, 625)
    save_hall(folder, MARKUP, 60, 60)
    options = ["--lan", "--host", "127.0.0.1", "--token", TOKEN, "--model", "sparse"]
    with local_server(*options, "--data-dir", str(folder), "--state-dir", str(folder)) as running:
        yield running


def sign_in(page, server):
    page.goto(site(server) + "#token=long%20enough%20%2B%20needs%20%2F%20quoting")


def drawn(page, name):
    """Where the stage shows a class, by its colour in any light."""
    page.wait_for_selector("#stage[aria-busy=false]")
    shot = page.screenshot(clip=page.locator("#stage").bounding_box())
    pixels = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), float)[70:-60]
    color = 0.94 * class_colors([name])[0] + 0.06 * 255
    light = pixels @ color / (color @ color)
    return (light > 0.4) & (np.abs(pixels - light[..., None] * color).max(2) < 4)


def frames_in(wire):
    return [len(update.get("frames", ())) for update in wire.received("update")]


def test_a_live_session_with_its_room_latency_boxes_and_toggles(page, server):
    wire = Wire(page)
    page.goto(site(server))
    expect(page.locator("#welcome")).to_be_visible()
    with Client(server.url, up="z", budget_ms=500) as client:
        totals = [client.label(frame).timing["total"] for frame in steady_walk(41)]
        expect(page.locator("#sources")).to_contain_text(client.ready["session"][:8])
        expect(page.locator("#facts")).to_contain_text("objects")
        wire.until(lambda: sum(frames_in(wire)) == 41)
        assert float(page.inner_text("#p50")[:-3]) == pytest.approx(np.median(totals), abs=0.051)
        expect(page.locator("#stages")).to_contain_text("segment")
    expect(page.locator("#title")).to_contain_text("ended")

    def ink(canvas):
        page.wait_for_selector("#stage[aria-busy=false]")
        script = """(canvas) => canvas.getContext("2d")
          .getImageData(0, 0, canvas.width, canvas.height).data.filter(Boolean).length"""
        return page.locator(canvas).evaluate(script)

    with_both = ink("#marks")
    page.uncheck("#boxes")
    with_path = ink("#marks")
    page.uncheck("#path")
    assert with_both > with_path > ink("#marks") == 0 < ink("#chart")

    floor = drawn(page, "floor")
    assert floor.mean() > 0.03 and drawn(page, "table").sum() > 200
    page.get_by_role("checkbox", name="floor").uncheck()
    assert drawn(page, "floor").sum() < 0.02 * floor.sum()
    page.get_by_role("checkbox", name="floor").check()
    page.mouse.move(600, 250)
    page.mouse.down()
    page.mouse.move(800, 250)
    page.mouse.up()
    assert (drawn(page, "floor") ^ floor).sum() > 0.3 * floor.sum()


def test_a_dropped_scan_is_labelled_cut_open_and_saved(page, server, room, tmp_path):
    points = room.frame.points[::2] @ TO_Z_UP["y"] + (4e5, 30, 5e6)  # y up, in survey coordinates
    text = "\n".join(f"{x:.3f} {y:.3f} {z:.3f}" for x, y, z in points)
    page.goto(site(server))
    expect(page.locator("#link")).to_have_text("Connected")
    script = """([text, name]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], name));
      return transfer;
    }"""
    transfer = page.evaluate_handle(script, [text, MARKUP])
    page.dispatch_event("#stage", "drop", {"dataTransfer": transfer})
    expect(page.locator("#legend")).to_contain_text("floor")
    expect(page.locator("#title")).to_have_text(MARKUP)

    floor = drawn(page, "floor")
    assert floor.mean() > 0.04 and drawn(page, "ceiling").sum() < 50
    solid = np.lib.stride_tricks.sliding_window_view(floor, (5, 5)).all((2, 3))
    row, column = np.argwhere(solid)[solid.sum() // 2].tolist()
    page.locator("#marks").hover(position={"x": column + 2, "y": row + 72})
    expect(page.locator("#pointed")).to_have_text("floor")
    page.uncheck("#cutaway")
    assert drawn(page, "floor").sum() < 0.5 * floor.sum() < drawn(page, "ceiling").sum()

    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "saved.ply")
    np.testing.assert_allclose(read_scan(tmp_path / "saved.ply").points, points, rtol=0, atol=1e-3)

    page.set_input_files("#file", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"\0\1"})
    expect(page.locator("#problem")).to_contain_text("none of the scan formats")


def test_a_mesh_of_a_few_vertices_is_shown_as_surfaces(page, server):
    box = trimesh.creation.box(bounds=[(0, 0, 0), (5, 2.6, 4)]).export(file_type="glb")
    page.goto(site(server))
    expect(page.locator("#link")).to_have_text("Connected")
    page.set_input_files("#file", {"name": "a.glb", "mimeType": "model/gltf-binary", "buffer": box})
    expect(page.locator("#legend")).to_contain_text("floor")
    expect(page.locator("#about")).to_contain_text("y up, in m, 5.0 x 4.0 m")
    assert drawn(page, "floor").mean() > 0.04


def test_the_token_leaves_the_address_and_names_stay_text(page, guarded):
    wire, asked = Wire(page), []
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, guarded)
    expect(page.locator("#title")).to_have_text(MARKUP)
    expect(page.locator("#sources b").first).to_have_text(MARKUP)
    assert page.url == site(guarded)
    page.reload()
    expect(page.locator("#facts")).to_contain_text("3,600 voxels")
    assert drawn(page, "floor").mean() > 0.1
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("img").count() == 1 and page.title() == "roomsense"
    assert all(url.startswith(site(guarded)) for url in asked)
    assert not [url for url in asked + wire.urls if "enough" in url.partition("#")[0]]


def test_a_missing_token_is_asked_for_until_it_is_right(page, guarded):
    page.goto(site(guarded))
    for heading, token in ("needs its token", "wröng"), ("is wrong", TOKEN):
        expect(page.locator("dialog h1")).to_contain_text(heading)
        page.fill("dialog input", token)
        page.press("dialog input", "Enter")
    expect(page.locator("#sources")).to_contain_text("hall")


def test_half_a_million_voxels_come_once_and_then_only_changes(page, guarded):
    wire, room = Wire(page), generate_room(13)
    with Client(guarded.link, up="z", room="hall", space="hall", budget_ms=0) as client:
        sign_in(page, guarded)
        page.uncheck("#path")
        page.uncheck("#boxes")
        expect(page.locator("#facts")).to_contain_text("500,000 voxels")
        assert drawn(page, "floor").mean() > 0.2 and not drawn(page, "wall").any()
        whole = [len(msgpack.packb(update)) for update in wire.received("update")]
        assert 17 * 500_000 < sum(whole) < 18 * 500_000 and max(whole) < 600_000

        for step in range(10):
            camera = phone_camera(np.array([0, -1.5, 1.45]), 0.05 * step, -0.2, (128, 96))
            client.label(render(room, camera).frame)
        wire.until(lambda: sum(frames_in(wire)) == 10)
    # A bare floor does not confirm the client's `space`, so its scan is merged when it leaves.
    headers = {"Authorization": f"Bearer {TOKEN}"}

    def hall():
        rooms = page.request.get(site(guarded) + "v1/rooms", headers=headers).json()["rooms"]
        return next(each for each in rooms if each["name"] == "hall")

    eventually(lambda: not hall()["clients"])
    count = hall()
    expect(page.locator("#facts")).to_contain_text(f"{count['voxels']:,} voxels")
    assert count["voxels"] > 503_000 and drawn(page, "wall").sum() > 100
    changes = sum(len(msgpack.packb(update)) for update in wire.received("update")) - sum(whole)
    assert changes < 0.05 * sum(whole)


def test_a_frozen_page_gets_one_update_while_a_client_streams_on(page, server):
    wire, frames = Wire(page), steady_walk(40)
    with Client(server.url, up="z") as client:
        client.label(frames[0])
        page.goto(site(server))
        expect(page.locator("#facts")).to_contain_text("voxels")
        debugger = page.context.new_cdp_session(page)
        debugger.send("Debugger.enable")
        debugger.send("Debugger.pause")
        for frame in frames[1:]:
            assert client.label(frame).labels.size
            time.sleep(1 / 30)  # At this pace, a page that is awake gets many updates.
        debugger.send("Debugger.disable")
        wire.until(lambda: sum(frames_in(wire)) == 40)
    # One came before the pause, one was sent into it, and one has all the rest.
    assert np.count_nonzero(frames_in(wire)) <= 3
