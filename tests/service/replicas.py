"""Two real servers behind real HAProxy, with the shipped configuration, on loopback."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from roomsense import Client
from roomsense.client.local_server import local_server
from roomsense.protocol.pairing import Pairing
from roomsense.segmenters.models import SHIPPED
from roomsense.service.credentials import certificate
from serving import eventually

HAPROXY = shutil.which("haproxy", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
CONFIG = Path(__file__).parents[2] / "docker/haproxy.cfg"
TOKEN = "the-replicas-shared-token"


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


class Site(ExitStack):
    """Each replica has a copy of the model under its own name, so `ready` says who answered."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.log = folder, folder / "haproxy.log"
        self.certificate = certificate(None, None, folder / "state")
        self.port, *ports = free_ports(3)
        self.ports, self.processes = dict(zip("ab", ports, strict=True)), {}
        for name in self.ports:
            shutil.copytree(SHIPPED / "sparse", folder / name)

    def start(self, name):
        options = {
            "--port": self.ports[name],
            "--token": TOKEN,
            "--cert": self.certificate.cert,
            "--key": self.certificate.key,
            "--model": self.folder / name,
            "--data-dir": self.folder / "rooms",
            "--max-rooms": 32,
            "--max-sessions": 32,
        }
        arguments = (f"{flag}={value}" for flag, value in options.items())
        self.processes[name] = psutil.Process(self.enter_context(local_server(*arguments)).pid)

    @contextmanager
    def haproxy(self, port, trusted, log):
        environment = {
            "LISTEN": f"127.0.0.1:{port}",
            "REPLICA_A": f"127.0.0.1:{self.ports['a']}",
            "REPLICA_B": f"127.0.0.1:{self.ports['b']}",
            "ROOMSENSE_CERT": str(trusted),
            "ROOMSENSE_KEY": str(self.certificate.key),
        }
        if os.geteuid() == 0:
            environment["RUN_AS"] = "haproxy"
        with log.open("w") as output:
            command = [HAPROXY, "-db", "-f", CONFIG]
            process = subprocess.Popen(command, env=environment, stdout=output)
        try:
            eventually(lambda: is_listening(process, port))
            yield
        finally:
            process.terminate()
            process.wait()

    def wait_for(self, name, state, log=None):
        """Until HAProxy holds the replica to be UP, DOWN or stopping."""
        pattern = rf"Server sessions/{name} is (\w+)"
        log = log or self.log
        eventually(lambda: ["UP", *re.findall(pattern, log.read_text())][-1] == state)

    def client(self, room=None):
        link = Pairing("127.0.0.1", self.port, TOKEN, self.certificate.sha256).link
        return Client(link, room=room, space="here", up="z", budget_ms=0)


def is_listening(process, port):
    assert process.poll() is None, "HAProxy has stopped"
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
