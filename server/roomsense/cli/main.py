"""The `roomsense` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from roomsense.support.errors import RoomsenseError
from roomsense.support.startup import keep_freed_memory
from roomsense.support.terminal import escaped

_COMMANDS = (
    "serve", "pair", "rooms", "bridge", "demo", "replay", "segment", "train", "evaluate", "tune",
    "bench", "pull",
)  # fmt: skip


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escaped(super().format(record), keep="\n")


def _with_joined_axes(arguments: Sequence[str]) -> list[str]:
    """argparse would take the second word of `--up -y` for an option."""
    joined: list[str] = []
    for word in arguments:
        joined.append(f"{joined.pop()}={word}" if joined[-1:] == ["--up"] else word)
    return joined


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("roomsense", description="Live indoor labels for AR depth.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = import_module(f"roomsense.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(_with_joined_axes(sys.argv[1:] if arguments is None else arguments))
    log = logging.getLogger("roomsense")
    log.handlers = [logging.StreamHandler()]
    log.handlers[0].setFormatter(_EscapingFormatter())
    log.setLevel(logging.INFO)
    keep_freed_memory()
    try:
        args.run(args)
    except (RoomsenseError, OSError) as error:
        sys.exit(escaped(f"roomsense: {error}", keep="\n"))
    except KeyboardInterrupt:
        sys.exit(130)
