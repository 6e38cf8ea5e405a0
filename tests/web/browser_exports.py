"""Exports in other people's programs: Khronos's validator, and a browser."""

import json
import subprocess
from pathlib import Path

import pytest

from roomsense import Pipeline
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room

VALIDATE = """
require("gltf-validator")
  .validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[1])))
  .then((report) => console.log(JSON.stringify(report.issues)));
"""


@pytest.fixture(scope="module")
def pipeline():
    pipeline = Pipeline("sparse", fuse=True)
    for view in walk(generate_room(3), 40):
        pipeline.label(view.frame)
    return pipeline


def test_the_glb_passes_khronos_validator(pipeline, tmp_path):
    pipeline.export(path := tmp_path / "room.glb")
    command = ["node", "--input-type=commonjs", "-e", VALIDATE, path]
    issues = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
    assert (issues["numErrors"], issues["numWarnings"]) == (0, 0), issues["messages"]


def test_all_of_a_floor_plan_lies_on_its_page(pipeline, tmp_path, page):
    pipeline.export(path := tmp_path / "room.svg")
    page.goto(path.as_uri())
    sheet, plan = (page.locator(name).first.bounding_box() for name in ("svg", "g"))
    assert plan["width"] > 300 and plan["height"] > 300
    assert 0 < plan["x"] < sheet["width"] - plan["width"]
    assert 0 < plan["y"] < sheet["height"] - plan["height"]
