"""What a replay saw, as a cloud and as a picture."""

from pathlib import Path

import numpy as np

from roomsense.client.gather import gather
from roomsense.client.replay import Playback, Tape
from roomsense.formats.ply import write_labelled_ply
from roomsense.labels import class_colors
from roomsense.picture import draw_cloud


def save_playback(tape: Tape, play: Playback, ply: Path | None, picture: Path | None) -> None:
    classes = [entry["name"] for entry in play.ready["classes"]]
    cloud = gather((tape.frame(i), np.frombuffer(data, np.uint8)) for i, data in play.labels.items())
    if ply is not None:
        colors = class_colors(classes)[cloud.labels]
        write_labelled_ply(ply, cloud.points, cloud.labels, cloud.confidence, classes, colors)
    if picture is not None:
        draw_cloud(picture, cloud.points, cloud.labels, classes, tape.up)
