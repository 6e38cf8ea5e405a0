import asyncio
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest

from roomsense import AsyncClient, Client, Frame, InputError, RoomsenseError
from roomsense.client import base
from roomsense.client.address import Address
from scripted import scripted


def points(count):
    return Frame(points=np.zeros((count, 3)))


def run(url, use, **options):
    """Also checks that the client leaves no task behind."""

    async def main():
        async with asyncio.timeout(60), AsyncClient(url, **options) as client:
            outcome = await use(client)
        await asyncio.sleep(0)
        assert asyncio.all_tasks() == {asyncio.current_task()}
        return outcome

    return asyncio.run(main())


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


def test_gathered_frames_get_the_labels_that_the_blocking_client_gets(server, views):
    async def use(client):
        return await asyncio.gather(*(client.label(view.frame) for view in views), client.scene())

    *results, scene = run(server.url, use, up="z", budget_ms=0)
    with Client(server.url, up="z", budget_ms=0) as client:
        for result, view in zip(results, views, strict=True):
            assert np.array_equal(result.labels, client.label(view.frame).labels)
        assert len(scene["surfaces"]) == len(client.scene()["surfaces"]) > 0


def test_gathered_calls_fill_the_window_but_no_more_and_get_their_own_answers():
    extra = []

    def backwards(peer):
        peer.greet()
        while True:
            pair = [peer.take(), peer.take()]
            with suppress(TimeoutError):
                extra.append(peer.connection.recv(0.05))
            for frame in reversed(pair):
                peer.answer(frame)

    async def use(client):
        return await asyncio.gather(*(client.label(points(n)) for n in range(1, 9)))

    with scripted(backwards) as server:
        assert [result.labels.size for result in run(server.url, use)] == list(range(1, 9))
    assert [len(msgpack.unpackb(m)["points"]) // 12 for m in server.messages] == list(range(1, 9))
    assert not extra


def test_a_slow_scene_holds_up_no_frame_and_gets_its_own_error():
    def script(peer):
        peer.greet()
        scene = peer.take()
        peer.answer(peer.take())
        peer.answer(peer.take())
        peer.say(type="error", id=scene["id"], code="server_fault", message="no scene")
        peer.take()

    async def use(client):
        scene = asyncio.create_task(client.scene())
        await asyncio.sleep(0)
        sizes = [(await client.label(points(n))).labels.size for n in (1, 2)]
        with pytest.raises(InputError, match="no scene"):
            await scene
        return sizes

    with scripted(script) as server:
        assert run(server.url, use) == [1, 2]


def test_cancelled_calls_hand_their_answers_to_nobody():
    may_answer = threading.Event()

    def late(peer):
        peer.greet()
        taken = [peer.take() for _ in range(3)]
        may_answer.wait(60)
        while True:
            peer.answer(taken.pop(0) if taken else peer.take())

    async def use(client):
        calls = [client.scene(), *(client.label(points(n)) for n in (1, 2, 3)), client.receive()]
        tasks = [asyncio.create_task(call) for call in calls]
        await until(lambda: len(server.messages) == 3)
        for task in tasks:
            task.cancel()
        may_answer.set()
        return (await client.label(points(4))).labels.size, await client.receive(0)

    with scripted(late) as server:
        assert run(server.url, use) == (4, None)
    assert (len(server.messages), server.connections) == (4, 1)


def test_timeouts_at_any_moment_and_lost_connections_never_mix_answers():
    def dying(peer):
        peer.greet()
        for _ in range(15):
            peer.answer(peer.take())
        peer.connection.close_socket()

    async def hurried(client, seed):
        rng = np.random.default_rng(seed)
        for count in rng.integers(1, 1000, 60):
            with suppress(TimeoutError):
                async with asyncio.timeout(rng.choice([0, 0.001, 0.003, 30])):
                    assert (await client.label(points(count))).labels.size == count

    async def use(client):
        await asyncio.gather(*(hurried(client, seed) for seed in range(4)))
        return client.reconnects, await client.receive(0)

    with scripted(dying, dying, dying) as server:
        assert run(server.url, use) == (3, None)


def test_a_reconnect_goes_on_when_its_caller_is_cancelled():
    may_greet = threading.Event()

    def slow(peer):
        may_greet.wait(60)
        peer.behave()

    async def use(client):
        first = asyncio.create_task(client.label(points(1)))
        await until(lambda: server.connections == 2)
        first.cancel()
        may_greet.set()
        return (await client.label(points(2))).labels.size

    with scripted(lambda peer: peer.greet() or peer.take(), slow) as server:
        assert run(server.url, use) == 2
    assert server.connections == 2


def test_queued_calls_share_one_failed_reconnect(monkeypatch):
    attempts = []

    def refuse(*_):
        attempts.append(1)
        raise ConnectionRefusedError

    async def use(client):
        await client.send(points(1))
        assert (await client.receive())["reason"] == "disconnected"
        with monkeypatch.context() as patch:
            patch.setattr(Address, "open_socket", refuse)
            calls = (client.label(points(1)) for _ in range(5))
            errors = await asyncio.gather(*calls, return_exceptions=True)
        assert all("no server at" in str(error) for error in errors)
        return len(attempts), (await client.label(points(2))).labels.size

    with scripted(lambda peer: peer.greet() or peer.take()) as server:
        assert run(server.url, use, reconnect_seconds=0) == (1, 2)


def test_a_lost_frame_is_not_sent_into_the_coordinates_of_a_later_reset():
    async def use(client):
        calls = client.label(points(1)), client.reset()
        return await asyncio.gather(*calls, return_exceptions=True)

    with scripted(lambda peer: peer.greet() or [peer.take(), peer.take()]) as server:
        lost, reset = run(server.url, use)
    assert ("before a reset" in str(lost), reset) == (True, None)
    assert [msgpack.unpackb(m)["type"] for m in server.messages] == ["frame", "reset", "reset"]


def test_images_are_encoded_off_the_loop_and_keep_their_place(monkeypatch, views):
    threads, encode = [], base.frame_template
    monkeypatch.setattr(
        base, "frame_template", lambda *a: threads.append(threading.current_thread()) or encode(*a)
    )
    image, camera = np.zeros((480, 640, 3), np.uint8), views[0].frame.camera

    async def use(client):
        with_image = Frame(points=np.zeros((1, 3)), image=image, camera=camera)
        await asyncio.gather(client.label(with_image), client.label(points(2)))

    with scripted() as server:
        run(server.url, use)
    assert ["image" in msgpack.unpackb(message) for message in server.messages] == [True, False]
    assert threads.count(threading.current_thread()) == 1


def test_use_before_connecting_and_after_closing_is_explained():
    async def use(client):
        waiting = asyncio.create_task(client.receive())
        await asyncio.sleep(0)
        await client.close()
        for call in waiting, client.label(points(1)):
            with pytest.raises(RoomsenseError, match="closed"):
                await call

    with scripted() as server:
        with pytest.raises(RoomsenseError, match="async with"):
            _ = AsyncClient(server.url).window
        run(server.url, use)


def test_the_example(server):
    example = Path(__file__).parents[2] / "examples" / "06_stream_with_asyncio.py"
    lines = subprocess.check_output([sys.executable, example, server.url], text=True).splitlines()
    assert [line.split()[-1] for line in lines[:10]] == ["floor"] * 10
    assert lines[10].startswith("floor: ")
