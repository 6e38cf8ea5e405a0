"""The forms in which a room or a scan can be written."""

from pathlib import Path

from roomsense.support.errors import InputError

MEDIA_TYPES = {
    "ply": "application/octet-stream",
    "json": "application/json",
    "glb": "model/gltf-binary",
    "obj": "model/obj",
    "svg": "image/svg+xml",
}
SUFFIXES = ".ply, .json, .glb, .obj or .svg"


def check_form(form: str) -> None:
    if form not in MEDIA_TYPES:
        forms = SUFFIXES.replace(".", "")
        raise InputError(f"format must be {forms}, not {form[:40]!r}", "bad_option")


def form_of(path: Path) -> str:
    if (form := path.suffix[1:].lower()) not in MEDIA_TYPES:
        raise InputError(f"{path} should end in {SUFFIXES}")
    return form
