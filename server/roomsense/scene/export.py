"""A room in forms that other programs read."""

import base64
import io
import json
import secrets
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from roomsense.formats.export_forms import check_form
from roomsense.formats.floor_plan import floor_plan_svg
from roomsense.formats.labelled_cloud import LabelledCloud
from roomsense.frames.orientation import Orientation
from roomsense.labels import LabelSet, find_label_set
from roomsense.room.mesh import whole_mesh
from roomsense.room.room import Room
from roomsense.room.stored_scene import Scene
from roomsense.scene.describe import describe_anchors, describe_as_given
from roomsense.scene.find import current_scene
from roomsense.scene.shapes import solids_of, storeys_of

_NEVER_ISSUED = 1 << 40  # A room counts its ids from 1, and will never come this far.


def export_room(
    room: Room,
    form: str,
    labels: str | None,
    save_ids: Callable[[Room], int] | None = None,
    orientation: Orientation | None = None,
) -> bytes:
    """PLY has a point for each voxel, OBJ the mesh, JSON and SVG the scene, and GLB both.

    `save_ids` tries to save the room's new ids, and returns the first one that is not saved.
    `orientation` is that of the file which the room was levelled from, if any.
    """
    check_form(form)
    label_set = find_label_set(room.classes, labels, "this room")
    if form == "ply":
        labelled_voxels(room, label_set).save(file := io.BytesIO())
        return file.getvalue()
    if form == "obj":
        mesh = whole_mesh(room, label_set)
        if orientation is not None:
            turned = mesh.vertices @ orientation.from_level(room.up).T
            mesh = replace(mesh, vertices=turned, up=orientation.up)
        return mesh.obj()
    scene = current_scene(room)
    if form == "svg":
        return floor_plan_svg(storeys_of(scene, room.classes, label_set), room.name or "Floor plan")
    scene = scene if save_ids is None else _with_lasting_ids(scene, save_ids(room))
    if form == "glb":
        to_world, solids = np.linalg.inv(room.from_world), solids_of(scene, room.classes, label_set)
        return whole_mesh(room, label_set).glb([s._replace(pose=to_world @ s.pose) for s in solids])
    about = {"format": 1, "name": room.name, "space": room.space, "up": (orientation or room).up}
    contents = {"voxels": len(room), "classes": label_set.described()}
    things = describe_as_given(scene, room, label_set, orientation)
    anchors = [
        {**anchor, "data": base64.b64encode(anchor["data"]).decode()}
        for anchor in describe_anchors(room, room.from_world)
    ]
    return json.dumps({**about, **contents, **things, "anchors": anchors}).encode()


def labelled_voxels(room: Room, label_set: LabelSet) -> LabelledCloud:
    columns = room.columns("points", "evidence")
    decided, points = label_set.decide(columns["evidence"]), room.to_world(columns["points"])
    return LabelledCloud(
        points, decided[:, 0], decided[:, 1], label_set.classes, Orientation.level(room.up)
    )


def _with_lasting_ids(scene: Scene, first_unsaved: int) -> Scene:
    """The room may later give an unsaved id to another thing, so such ids are moved far away."""
    shift = _NEVER_ISSUED + secrets.randbelow(1 << 50)

    def lasting(number: int | None) -> int | None:
        return number if number is None or number < first_unsaved else number + shift

    surfaces = (
        each.model_copy(update={"id": lasting(each.id), "object": lasting(each.object)})
        for each in scene.surfaces
    )
    objects = (
        each.model_copy(update={"id": lasting(each.id), "wall": lasting(each.wall)})
        for each in scene.objects
    )
    return Scene(surfaces=tuple(surfaces), objects=tuple(objects))
