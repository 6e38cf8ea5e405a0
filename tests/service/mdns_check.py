"""Run by test_pairing.py inside an empty network namespace."""

import asyncio
import socket
import subprocess

from zeroconf import ServiceStateChange
from zeroconf.asyncio import AsyncServiceBrowser, AsyncZeroconf

from roomsense.service.lan import announced

TYPE, SHA256, OTHER = "_roomsense._tcp.local.", "ab" * 32, "192.168.77.1"
QUESTION = (
    bytes.fromhex("000100000001000000000000") + b"\x0a_roomsense\x04_tcp\x05local\0\0\x0c\0\x01"
)


def ask_directly(address, seconds):
    with socket.socket(type=socket.SOCK_DGRAM) as asker:
        asker.settimeout(seconds)
        asker.sendto(QUESTION, (address, 5353))
        try:
            return asker.recv(2000)
        except TimeoutError:
            return b""


async def check():
    changes = asyncio.Queue()

    def note(name, state_change, **_):
        if state_change is not ServiceStateChange.Updated:
            changes.put_nowait((name, state_change))

    async with announced("not:an:address", 1, SHA256):
        await asyncio.sleep(0.5)
    async with AsyncZeroconf(interfaces=["127.0.0.1"]) as phone:
        AsyncServiceBrowser(phone.zeroconf, TYPE, handlers=[note])
        async with announced("127.0.0.1", 8765, SHA256):
            name, change = await changes.get()
            found = await phone.async_get_service_info(TYPE, name, 30_000)
            assert change is ServiceStateChange.Added
            assert (found.parsed_addresses(), found.port) == (["127.0.0.1"], 8765)
            assert found.decoded_properties == {"sha256": SHA256}
        assert await changes.get() == (name, ServiceStateChange.Removed)
    async with announced("127.0.0.1", 8765, SHA256):
        while SHA256.encode() not in await asyncio.to_thread(ask_directly, "127.0.0.1", 0.5):
            pass
        await asyncio.sleep(1.1)  # The same question within a second would be ignored.
        assert not await asyncio.to_thread(ask_directly, OTHER, 0.5)


assert not subprocess.check_output(["ip", "-oneline", "address"]), "this is no empty namespace"
for command in (
    "link set lo up",
    "link add name near type veth peer name far",
    f"address add {OTHER}/24 dev near",
    "link set near up",
):
    subprocess.run(["ip", *command.split()], check=True)
asyncio.run(asyncio.wait_for(check(), 60))
print("checked")
