"""The page at /ar, on an emulated headset, against the real server."""

import io
import zlib
from pathlib import Path

import numpy as np
import pytest
from chromium import Wire
from PIL import Image
from playwright.sync_api import expect

from roomsense.frames.decode import decode
from roomsense.frames.packed import read_frame
from viewing import site

HERE = Path(__file__).parent
SCRIPTS = ["node_modules/iwer/build/iwer.min.js", "node_modules/@iwer/sem/build/iwer-sem.min.js"]
ROOM = HERE / "node_modules/@iwer/sem/captures/meeting_room.json"
EYE_HEIGHT = 1.6  # The emulator's, and so the height of the local space's origin.


def start(page, server, change="", model="metaQuest3"):
    wire = Wire(page)
    scripts = [(HERE / name).read_text() for name in [*SCRIPTS, "headset.js"]]
    setup = f"emulate('{model}', {ROOM.read_text()}); look(0.3, -0.6); {change}"
    page.add_init_script(";\n".join([*scripts, setup]))
    page.set_viewport_size({"width": 480, "height": 360})
    page.goto(site(server) + "ar")
    page.click("#start")
    return wire


def look(wire, yaw, pitch=-0.6):
    """Turn the headset, and return its next frame and the answer."""
    earlier = len(wire.received("labels"))
    wire.page.evaluate("([yaw, pitch]) => look(yaw, pitch)", [yaw, pitch])
    answer = wire.until(lambda: wire.received("labels")[earlier:])[0]
    return next(frame for frame in wire.sent("frame") if frame["id"] == answer["id"]), answer


def first_frame(wire):
    wire.until(lambda: wire.received("labels"))
    return wire.sent("frame")[0]


def test_a_headset_gets_its_floor_labelled_and_drawn_in_place(page, server):
    wire = start(page, server)
    first_frame(wire)
    classes = wire.received("ready")[0]["classes"]
    floor = [entry["name"] for entry in classes].index("floor")
    for yaw in (0.5, 0.7, 0.9):
        frame, answer = look(wire, yaw)
    readings = decode(read_frame(frame, "y"))
    # The emulator's depth reads a few percent long, which only lowers its floor.
    is_floor = readings.world_points()[:, 1] < 0.03 - EYE_HEIGHT
    assert (frame["compression"], "confidence" in answer) == ("deflate", False)
    labels = np.frombuffer(zlib.decompress(answer["labels"]), np.uint8)
    called_floor = labels[readings.indices] == floor
    assert is_floor.mean() > 0.1
    assert (is_floor & called_floor).sum() / (is_floor | called_floor).sum() > 0.8
    expect(page.locator("#legend")).to_contain_text("floor")

    page.evaluate("document.getElementById('hud').hidden = true")
    shot = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), float)
    rows, columns = np.nonzero(np.abs(shot - 0.9 * np.array(classes[floor]["color"])).max(2) < 12)
    under_dots = labels.reshape(90, 120)[rows // 4, columns // 4]
    assert len(under_dots) > 1000
    assert np.mean(under_dots == floor) > 0.97


@pytest.mark.parametrize("change", ["turnDepthBuffer()", "keepDepthOnGpu()"])
def test_other_buffers_give_the_frame_that_the_upright_one_does(page, server, change):
    with page.context.new_page() as plain:
        expected = first_frame(start(plain, server))
    frame = first_frame(start(page, server, change))
    assert frame["camera"] == expected["camera"]
    depth, expected_depth = (read_frame(each, "y").depth for each in (frame, expected))
    assert expected_depth.std() > 200
    np.testing.assert_allclose(depth.astype(int), expected_depth, atol=1)


def test_the_cameras_image_is_sent_upright(page, server):
    frame = first_frame(start(page, server, "addCamera()"))
    image = np.asarray(Image.open(io.BytesIO(frame["image"])))
    assert image.shape == (320, 480, 3)
    assert image[40::240, 40::400].argmax(2).tolist() == [[0, 2], [2, 2]]
    assert frame["image_camera"]["fx"] == pytest.approx(4 * frame["camera"]["fx"])


def test_a_lost_connection_resumes_and_a_new_world_resets(page, server):
    wire = start(page, server)
    first_frame(wire)
    page.evaluate("latestSocket.close()")
    wire.until(lambda: wire.received("ready")[1:])
    first, second = wire.received("ready")
    assert second["resumed"] and second["session"] == first["session"]
    before = look(wire, 0.5)[1]["epoch"]
    page.evaluate("device.recenter()")
    wire.until(lambda: wire.received("reset"))
    assert look(wire, 0.8)[1]["epoch"] != before

    page.click("#stop")
    expect(page.locator("#start")).to_be_enabled()
    assert page.evaluate("latestSocket.readyState") >= 2


def test_a_device_without_depth_is_told_so(page, server):
    wire = start(page, server, model="metaQuest2")
    expect(page.locator("#problem")).to_contain_text("AR with depth did not start")
    assert not wire.urls


def test_a_browser_without_ar_is_told_so(page, server):
    page.goto(site(server) + "ar")
    expect(page.locator("#problem")).to_contain_text("no WebXR AR")
    expect(page.locator("#start")).to_be_disabled()
