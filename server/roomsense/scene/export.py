"""A room in forms that other programs read."""

import base64
import io
import json
import secrets
from collections.abc import Callable

from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.labels import LabelSet, find_label_set
from roomsense.room.mesh import whole_mesh
from roomsense.room.room import Room
from roomsense.room.stored_scene import Scene
from roomsense.scene.describe import current_scene, describe, describe_anchors
from roomsense.support.errors import InputError

MEDIA_TYPES = {
    "ply": "application/octet-stream",
    "json": "application/json",
    "glb": "model/gltf-binary",
    "obj": "model/obj",
}
_NEVER_ISSUED = 1 << 40  # A room counts its ids from 1, and will never come this far.


def check_form(form: str) -> None:
    if form not in MEDIA_TYPES:
        raise InputError(f"format must be ply, json, glb or obj, not {form[:40]!r}", "bad_option")


def export_room(
    room: Room, form: str, labels: str | None, save_ids: Callable[[Room], int]
) -> bytes:
    """PLY has a point for each voxel; JSON has the scene; GLB and OBJ have the mesh.

    `save_ids` tries to save the room's new ids, and returns the first one that is not saved.
    """
    check_form(form)
    label_set = find_label_set(room.classes, labels, "this room")
    if form == "ply":
        return _as_ply(room, label_set)
    if form != "json":
        mesh = whole_mesh(room, label_set)
        return mesh.glb() if form == "glb" else mesh.obj()
    scene = current_scene(room)
    scene = _with_lasting_ids(scene, save_ids(room))
    about = {"format": 1, "name": room.name, "space": room.space, "up": room.up}
    contents = {"voxels": len(room), "classes": label_set.described()}
    things = describe(scene, room.from_world, room.up, label_set)
    anchors = [
        {**anchor, "data": base64.b64encode(anchor["data"]).decode()}
        for anchor in describe_anchors(room, room.from_world)
    ]
    return json.dumps({**about, **contents, **things, "anchors": anchors}).encode()


def _as_ply(room: Room, label_set: LabelSet) -> bytes:
    columns, file = room.columns("points", "evidence"), io.BytesIO()
    decided, points = label_set.decide(columns["evidence"]), room.to_world(columns["points"])
    LabelledCloud(points, decided[:, 0], decided[:, 1], label_set.classes, room.up).save(file)
    return file.getvalue()


def _with_lasting_ids(scene: Scene, first_unsaved: int) -> Scene:
    """The room may later give an unsaved id to another thing, so such ids are moved far away."""
    shift = _NEVER_ISSUED + secrets.randbelow(1 << 50)

    def lasting(number: int | None) -> int | None:
        return number if number is None or number < first_unsaved else number + shift

    surfaces = (
        each.model_copy(update={"id": lasting(each.id), "object": lasting(each.object)})
        for each in scene.surfaces
    )
    objects = (each.model_copy(update={"id": lasting(each.id)}) for each in scene.objects)
    return Scene(surfaces=tuple(surfaces), objects=tuple(objects))
