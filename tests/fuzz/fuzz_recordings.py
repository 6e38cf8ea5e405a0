"""Recordings. An input's first byte chooses one of the layouts' files; the rest replaces it."""

import re

import numpy as np
import recording_writers as writers
from test_recordings import LAYOUTS, zipped

from roomsense.formats.recordings import open_recording


def first_of_each_kind(folder):
    files = sorted((path for path in folder.rglob("*") if path.is_file()), reverse=True)
    return {re.sub(r"\d", "", str(path)): path for path in files}.values()


def prepare(folder):
    for layout in LAYOUTS:
        getattr(writers, layout)(folder / layout)
    writers.stray(folder / "stray2021", "2021")
    choices = [(r, file) for r in sorted(folder.iterdir()) for file in first_of_each_kind(r)]
    archive = zipped(folder / "arkitscenes")
    choices.append((archive, archive))
    originals = [file.read_bytes() for _, file in choices]

    def use(data):
        number = int.from_bytes(data[:1]) % len(choices)
        recording, file = choices[number]
        file.write_bytes(data[1:])
        try:
            with_images = file.suffix in (".jpg", ".mp4", ".zip")
            for time, frame in open_recording(recording).frames(with_images):
                assert 0 <= time < np.inf and frame.depth.dtype == np.uint16
        finally:
            file.write_bytes(originals[number])

    return [bytes([number]) + content for number, content in enumerate(originals)], use
