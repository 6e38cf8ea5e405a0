import re
import tomllib
from pathlib import Path

import msgpack
from websockets.sync.client import connect

ROOT = Path(__file__).parents[1]


def test_the_architecture_page_has_the_checked_layers_and_every_dependency():
    page = (ROOT / "docs/architecture.md").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    _, *layers = project["tool"]["importlinter"]["contracts"][0]["layers"]
    assert re.findall(r"^\| `(\w+)(?:/|\.py)`", page, re.MULTILINE) == layers
    for requirement in project["project"]["dependencies"]:
        assert f"`{re.match(r'[A-Za-z0-9-]+', requirement)[0]}`" in page


def test_the_documented_bytes_are_a_real_exchange(server):
    blocks = re.findall(
        r"(?:^    [0-9a-f ]+\n)+", (ROOT / "docs/protocol.md").read_text(), re.MULTILINE
    )
    hello, frame, answer = map(bytes.fromhex, blocks)
    with connect(server.url, proxy=None) as connection:
        connection.send(hello)
        assert msgpack.unpackb(connection.recv(60))["type"] == "ready"
        connection.send(frame)
        assert connection.recv(60).startswith(answer)


def test_links_in_the_docs_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
