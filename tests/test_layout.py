import ast
import re
from pathlib import Path

import msgpack
from websockets.sync.client import connect

ROOT = Path(__file__).parents[1]


def imports_of(pattern):
    for path in (ROOT / "server/roomsense").glob(pattern):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def test_imports_run_down_the_architecture_table():
    packages = re.findall(
        r"^\| `(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    assert set(packages) == {path.parent.name for path in ROOT.glob("server/*/*/__init__.py")}
    above_modules = tuple(f"roomsense.{name}." for name in packages[: packages.index("room")])
    assert not [name for name in imports_of("[a-z]*.py") if name.startswith(above_modules)]
    for rank, package in enumerate(packages):
        banned = tuple(f"roomsense.{above}." for above in packages[:rank])
        banned += () if package == "training" else ("torch.",)
        assert not [
            name for name in imports_of(f"{package}/**/*.py") if f"{name}.".startswith(banned)
        ], package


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
