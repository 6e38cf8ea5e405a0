"""`scene` with `watch`, on the wire and through the clients."""

import asyncio

import msgpack
import pytest

from relay import relay
from roomsense import AsyncClient, Client
from roomsense.frames.packed import frame_template, with_id
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from serving import ask, stream, take

FRAMES = [view.frame for view in walk(generate_room(3), 30, (128, 96))]


def apply(things, change):
    """As docs/protocol.md says: remove, and then add and replace."""
    for number in change["removed"]:
        del things[number]
    for part in "added", "changed":
        for each in change[part]["surfaces"] + change[part]["objects"]:
            assert (each["id"] in things) == (part == "changed")
            things[each["id"]] = each


def by_id(scene):
    return {each["id"]: each for each in scene["surfaces"] + scene["objects"]}


def test_the_changes_add_up_to_the_scene_and_stop_when_asked(server):
    with stream(server, up="z", budget_ms=0) as (connection, _):

        def until(kind, message):
            connection.send(message if isinstance(message, bytes) else msgpack.packb(message))
            while (answer := take(connection))["type"] == "scene_change":
                apply(things, answer)
            assert answer["type"] == kind
            return answer

        things = by_id(first := ask(connection, {"type": "scene", "watch": True}))
        assert first["watch"] is True and not things
        for part in FRAMES[:12], FRAMES[12:]:
            for number, frame in enumerate(part):
                until("labels", with_id(frame_template(frame), number))
            scene = by_id(until("scene", {"type": "scene"}))
            while things != scene:
                apply(things, take(connection))
        assert len(things) > 8

        until(
            "anchor",
            {"type": "anchor", "name": "a", "pose": FRAMES[0].camera.pose.ravel().tolist()},
        )
        change = take(connection)
        assert [anchor["name"] for anchor in change["anchors"]] == ["a"] and not change["removed"]
        epoch = until("reset", {"type": "reset"})["epoch"]
        apply(things, change := take(connection))
        assert (things, change["epoch"]) == ({}, epoch)

        until("scene", {"type": "scene", "watch": False})
        for number, frame in enumerate(FRAMES[:6]):
            assert ask(connection, with_id(frame_template(frame), number))["type"] == "labels"
        with pytest.raises(TimeoutError):
            connection.recv(0.8)
        assert ask(connection, {"type": "scene", "watch": 1})["code"] == "bad_message"


def test_a_client_watches_another_scan_its_room(server):
    async def watch():
        options = {"room": "watched", "space": "anchor", "up": "z", "budget_ms": 0}
        async with (
            AsyncClient(server.url, **options) as scanner,
            AsyncClient(server.url, **options) as watcher,
        ):
            things = {}
            apply(things, await watcher.watch())
            for frame in FRAMES:
                await scanner.label(frame)
            scene = by_id(await scanner.scene())
            while things.keys() != scene.keys():
                apply(things, await watcher.watch(60))
            assert len(things) > 8

    asyncio.run(watch())


def test_a_watch_outlives_a_lost_connection_and_keeps_out_of_the_answers(server):
    with relay(server.url) as link, Client(link.url, up="z", budget_ms=0) as client:
        things = {}
        for part in FRAMES[:12], FRAMES[12:]:
            for frame in part:
                client.label(frame)
            scene = by_id(client.scene())
            while things != scene:
                apply(things, client.watch(60))
            assert client.watch(0) is None and client.receive(0) is None
            link.cut()
        assert client.reconnects
