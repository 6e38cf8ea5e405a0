"""Label depth frames that arrive over a WebSocket."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from roomsense.cli.options import DEFAULT_PORT, add_provider, add_slimmer, number, slimmer_options
from roomsense.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="beyond loopback it needs --token")
    parser.add_argument("--port", type=number(int, 0, 65535), default=DEFAULT_PORT, help="0: any")
    parser.add_argument("--token", help="clients must send it (default: ROOMSENSE_TOKEN)")
    parser.add_argument(
        "--model",
        action="append",
        help="a name or folder; may be repeated, the first is the default",
    )
    add_provider(parser)
    parser.add_argument("--profile", type=Path, help="a file written by `roomsense tune`")
    parser.add_argument(
        "--latency-log", type=Path, metavar="FILE", help="append a JSON line a frame"
    )
    add_slimmer(parser)


def run(args: Namespace) -> None:
    from roomsense.profile import Profile
    from roomsense.service.app import bind, is_loopback, run_server
    from roomsense.service.engine import Engine
    from roomsense.service.latency import LatencyLog
    from roomsense.slimmer import Slimmer

    token = args.token or os.environ.get("ROOMSENSE_TOKEN") or None
    if token is None and not is_loopback(args.host):
        raise InputError(f"--host {args.host} is open to the network, so it needs --token")
    profile = (
        Profile.load(args.profile) if args.profile else Profile(model="auto", slimmer=Slimmer())
    )
    slimmer = profile.slimmer.overridden(slimmer_options(args))
    with bind(args.host, args.port) as listener:
        latency = LatencyLog(args.latency_log)
        print("Loading. The first start also compiles, for about half a minute.", file=sys.stderr)
        engine = Engine(args.model or [profile.model], args.provider, slimmer, token, latency)
        run_server(engine, listener)
