"""A room in forms that other programs read."""

import io
import json

from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.labels import find_label_set
from roomsense.room.room import Room
from roomsense.scene.describe import describe_room
from roomsense.support.errors import InputError

MEDIA_TYPES = {"ply": "application/octet-stream", "json": "application/json"}


def export_room(room: Room, form: str, labels: str | None = None) -> bytes:
    """PLY has a point for each voxel; JSON has the surfaces and objects."""
    label_set = find_label_set(room.classes, labels, "this room")
    if form not in MEDIA_TYPES:
        raise InputError(f"format must be ply or json, not {form[:40]!r}", "bad_option")
    if form == "json":
        about = {"format": 1, "name": room.name, "space": room.space, "up": room.up}
        contents = {"voxels": len(room), "classes": label_set.described()}
        return json.dumps(about | contents | dict(describe_room(room, label_set))).encode()
    columns, file = room.columns("points", "evidence"), io.BytesIO()
    decided, points = label_set.decide(columns["evidence"]), room.to_world(columns["points"])
    LabelledCloud(points, decided[:, 0], decided[:, 1], label_set.classes, room.up).save(file)
    return file.getvalue()
