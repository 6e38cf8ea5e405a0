"""Options of the commands that connect to a server."""

import os
from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    _ActionsContainer,
)
from typing import TYPE_CHECKING, Any

from roomsense.cli.options import add_labels, number
from roomsense.protocol import DEFAULT_PORT

if TYPE_CHECKING:
    from roomsense.client.link import Link


def add_url(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--url", default=f"ws://127.0.0.1:{DEFAULT_PORT}", help="or a pairing link, in quotes"
    )


def add_token(parser: ArgumentParser) -> None:
    parser.add_argument("--token", help="default: the link's, or ROOMSENSE_TOKEN")


def add_session(parser: ArgumentParser) -> None:
    add_url(parser)
    add_token(parser)
    parser.add_argument("--model", help="one that the server offers")
    add_labels(parser)
    parser.add_argument("--budget-ms", type=number(float, 0), help="default: 33; 0: none")
    parser.add_argument(
        "--fuse", action=BooleanOptionalAction, help="use the room's memory (default: yes)"
    )
    parser.add_argument("--room", metavar="NAME", help="join a named room, and be located in it")
    parser.add_argument("--space", help="a name for the frames' world coordinates")
    parser.add_argument("--no-images", action="store_true", help="send depth only")
    parser.add_argument(
        "--compression", choices=("zstd", "deflate", "none"), type=str.lower,
        help="default: zstd, but none to a server on this machine",
    )  # fmt: skip


def add_link(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--link", type=_link, metavar="MBIT,MS",
        help="emulate a link of this many Mbit/s, and this delay each way",
    )  # fmt: skip


def _link(text: str) -> Link:
    from roomsense.client.link import Link

    try:
        megabits, delay_ms = text.split(",")
        return Link(number(float, 0.01, 1e6)(megabits), number(float, 0, 2000)(delay_ms))
    except ValueError:
        raise ArgumentTypeError("give Mbit/s and milliseconds, such as 20,30") from None


def token(args: Namespace) -> str | None:
    from roomsense.client.address import Address

    return args.token or Address.parse(args.url).token or os.environ.get("ROOMSENSE_TOKEN")


def session_options(args: Namespace) -> dict[str, Any]:
    """The options of `Client` that were given."""
    names = "model", "labels", "budget_ms", "fuse", "room", "space"
    given = {name: getattr(args, name) for name in names} | {"token": token(args)}
    if args.compression:
        given["compression"] = [] if args.compression == "none" else [args.compression]
    return {name: value for name, value in given.items() if value is not None}
