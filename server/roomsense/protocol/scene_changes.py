"""The difference between two scenes, which is what a client that watches is sent."""

from typing import Any, cast

from roomsense.protocol.replies import SceneChange, SceneReply

_LISTS = "surfaces", "objects"
_WHOLE_FIELDS = "epoch", "epoch_reason", "room_pose", "anchors"


def scene_change(before: SceneReply | None, after: SceneReply) -> SceneChange | None:
    """None if there is none. In another epoch ids mean other things, so all of them are new."""
    old, new = (cast(dict[str, Any], scene or {}) for scene in (before, after))
    old_things, new_things = (
        {thing["id"]: thing for name in _LISTS for thing in scene.get(name, ())}
        for scene in (old, new)
    )
    kept = old_things if old.get("epoch") == new["epoch"] else {}
    added = {name: [each for each in new[name] if each["id"] not in kept] for name in _LISTS}
    changed = {
        name: [each for each in new[name] if kept.get(each["id"], each) != each] for name in _LISTS
    }
    removed = [number for number in old_things if number not in new_things or number not in kept]
    if (
        removed
        or any([*added.values(), *changed.values()])
        or any(old.get(n) != new[n] for n in _WHOLE_FIELDS)
    ):
        whole = {name: new[name] for name in _WHOLE_FIELDS}
        parts = {"added": added, "changed": changed, "removed": removed}
        return cast(SceneChange, {"type": "scene_change", **whole, **parts})
    return None


def changed_scene(scene: SceneReply, change: SceneChange) -> SceneReply:
    before, news = cast(dict[str, Any], scene), cast(dict[str, Any], change)
    after = {"type": "scene", **{name: news[name] for name in _WHOLE_FIELDS}}
    for name in _LISTS:
        things = {each["id"]: each for each in before[name] if each["id"] not in change["removed"]}
        things |= {each["id"]: each for part in ("changed", "added") for each in news[part][name]}
        after[name] = list(things.values())
    return cast(SceneReply, after)
