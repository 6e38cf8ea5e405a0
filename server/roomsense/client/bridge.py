"""Pass a live source's frames on to a server."""

import logging
from collections import Counter
from collections.abc import Iterable

from roomsense.client.connection import Client
from roomsense.frames.frame import Frame

log = logging.getLogger("roomsense")


def forward(frames: Iterable[Frame], client: Client) -> int:
    """Asks for a frame only when it can be sent at once. Returns how many were labelled."""
    outcomes: Counter[str] = Counter()

    def take_answer() -> None:
        answer = client.receive()
        outcome = answer["code"] if answer["type"] == "error" else answer["type"]
        if answer["type"] == "error" and not outcomes[outcome]:
            # %r keeps a server's escape codes from the terminal.
            log.warning("The server refuses frames: %r", answer["message"])
        outcomes[outcome] += 1

    sent = 0
    for sent, frame in enumerate(frames, 1):
        client.send(frame)
        if sent - outcomes.total() >= client.window:
            take_answer()
    while sent > outcomes.total():
        take_answer()
    return outcomes["labels"]
