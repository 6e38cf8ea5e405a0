"""Pass a live source's frames on to a server."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from roomsense.client.connection import Client
from roomsense.frames.frame import Frame

log = logging.getLogger("roomsense")


def forward(frames: Iterable[Frame], client: Client) -> int:
    """Asks for a frame only when it can be sent at once. Returns how many were labelled."""
    outcomes: Counter[str] = Counter()

    def take_answer(timeout: float | None = None) -> bool:
        if (answer := client.receive(timeout)) is None:
            return False
        outcome = answer["code"] if answer["type"] == "error" else answer["type"]
        if answer["type"] == "error" and not outcomes[outcome]:
            # %r keeps a server's escape codes from the terminal.
            log.warning("The server refuses frames: %r", answer["message"])
        outcomes[outcome] += 1
        return True

    sent = 0
    for frame in frames:
        client.send(frame if client.wants_image else replace(frame, image=None, image_camera=None))
        sent += 1
        while take_answer(0 if client.wants_frame else None):
            pass
    while sent > outcomes.total():
        take_answer()
    return outcomes["labels"]
