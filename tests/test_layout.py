import ast
import re
from pathlib import Path

import msgpack
from websockets.sync.client import connect

ROOT = Path(__file__).parents[1]


def imports_of(package):
    for path in (ROOT / "server/roomsense" / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def test_imports_run_down_the_architecture_table():
    packages = re.findall(
        r"^\| `(\w+)/`", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE
    )
    assert len(packages) == 9
    for rank, package in enumerate(packages):
        banned = tuple(f"roomsense.{above}." for above in packages[:rank])
        banned += () if package == "training" else ("torch.",)
        assert not [name for name in imports_of(package) if f"{name}.".startswith(banned)], package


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
