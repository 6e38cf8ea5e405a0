"""Which way is up in a scan. Its surfaces give a few directions, and a network picks among them."""

from dataclasses import replace

import numpy as np

from roomsense.formats.units import find_unit
from roomsense.frames.orientation import AXES, UNITS, Orientation, Unit, nearest_axis
from roomsense.geometry.directions import (
    MIN_POINTS,
    axes_around,
    both_ways,
    candidates,
    extents,
    finite_sample,
    is_nearly_as_good,
    middle_part,
    room_size,
    settled,
    support,
    surface_normals,
)
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.support.arrays import Array
from roomsense.support.errors import InputError

# Scores are log odds. Scans are usually level with y or z up, and more so if their format says it.
_USUAL, _DECLARED = 1.8, 6.0
_LEAST_LEAD, _NO_ROOM = 3.0, 0.0  # The second is the score of none of them being up.
_SHAPE, _FURNISHING = 0.65, 0.8  # These weights were fitted on real rooms.
_BEYOND_DOUBT = 7.0  # A direction that its shape puts this far behind is looked at no closer.
_LEAST_SUPPORT = 0.4
_EXACT, _NEARLY_LEVEL, _MOST_PITCH = np.cos(np.radians([1, 5, 60]))
_NEARNESS = 6.0  # the log odds for each unit of cosine to the stated axis
_FLAT = 0.2  # metres


def orient(
    points: Array, up: str = "auto", unit: str = "auto", declared_up: str | None = None,
    declared_unit: Unit | None = None,
) -> Orientation:  # fmt: skip
    """What is stated is obeyed, though a tilt is still levelled. Doubt raises an error."""
    for name, value, known in ("up", up, AXES), ("unit", unit, UNITS):
        if value != "auto" and value not in known:
            raise InputError(f"{name} must be auto or one of {', '.join(known)}, not {value!r}")
    sample = finite_sample(points)
    metres = find_unit(points, sample, unit, declared_unit)
    normals = surface_normals(part := middle_part(points, sample, metres))
    if up != "auto":
        direction = level_near(part, normals, AXES[up])
    else:
        direction = _find(part, normals, declared_up, _camera_up(sample))
    if direction @ (axis := AXES[nearest_axis(direction)]) > _EXACT:
        direction = axis
    found = Orientation(direction, metres)
    if len(sample) < MIN_POINTS:
        return found
    return replace(found, size=room_size(sample @ found.to_level.T))


def level_near(part: Array, normals: Array, stated: Array) -> Array:
    """The direction within 60 degrees of `stated` that the floor and walls are square to."""
    found = candidates(normals)
    if not found or support(normals, found[0]) < _LEAST_SUPPORT:
        return stated
    near = settled(normals, stated)
    if near @ stated > _NEARLY_LEVEL and is_nearly_as_good(normals, near, found[0]):
        return near
    options = [each for each in both_ways(found) if each @ stated > _MOST_PITCH]
    if len(options) < 2:
        return next((each for each in options if each @ stated > 0.5**0.5), stated)
    return max(
        options, key=lambda each: upright_odds(part, normals, each) + _NEARNESS * each @ stated
    )


def upright_odds(part: Array, normals: Array, direction: Array) -> float:
    from roomsense.segmenters.upright import judge  # Most recordings are opened without it.

    return judge(part @ axes_around(normals, direction).T).is_upright


def _find(part: Array, normals: Array, declared: str | None, camera_up: str | None) -> Array:
    options = both_ways(candidates(normals))
    if not options:
        if declared is not None:
            return AXES[declared]
        raise InputError(f"there is too little surface to tell which way is up: {_ask(camera_up)}")
    usual = [each for each in options if max(each @ AXES[a] for a in TO_Z_UP) > _NEARLY_LEVEL]
    if camera_up is None and declared is None:
        for each in usual:
            if extents(part @ each[:, None]) < _FLAT:  # A sheet looks alike from both sides.
                return each
    priors = np.zeros(len(options))
    if camera_up is None:
        priors += [_USUAL * any(each is other for other in usual) for each in options]
    if expected := declared or camera_up:
        is_expected = np.array(options) @ AXES[expected] > _MOST_PITCH
        priors += is_expected * (_DECLARED if declared else _LEAST_LEAD)
    best, lead = _likeliest([part @ axes_around(normals, each).T for each in options], priors)
    if lead >= _LEAST_LEAD:
        return options[best]
    if declared is not None:
        return level_near(part, normals, AXES[declared])
    if camera_up is not None:
        raise InputError(f"this is one view in a camera's own axes: {_ask(camera_up)}")
    advice = _ask(nearest_axis(options[best]))
    raise InputError(f"the scan's shape does not show which way is up: {advice}")


def _likeliest(poses: list[Array], priors: Array) -> tuple[int, float]:
    """Which of these turns of one cloud has +z up, and its lead in log odds."""
    from roomsense.segmenters.upright import furnishing, judge, steady_odds

    scores = priors + [_SHAPE * judge(each).is_upright for each in poses]
    (rivals,) = np.nonzero(scores > scores.max() - _BEYOND_DOUBT)
    if len(rivals) == 1 and scores.max() > _NO_ROOM:
        return int(rivals[0]), _BEYOND_DOUBT
    scores = priors[rivals] + [
        _SHAPE * steady_odds(poses[each]) + _FURNISHING * furnishing(poses[each]) for each in rivals
    ]
    lead = scores.max() - max([_NO_ROOM, *np.sort(scores)[:-1]])
    return int(rivals[scores.argmax()]), float(lead)


def _ask(likeliest: str | None) -> str:
    if likeliest is None:
        return f"pass --up with one of {', '.join(AXES)}"
    others = ", ".join(name for name in AXES if name != likeliest)
    return f"pass --up={likeliest} if that axis is roughly up, or else one of {others}"


def _camera_up(points: Array) -> str | None:
    """If the points fill a camera's pyramid of view along z: the top of that camera's image."""
    if len(points := points[:: len(points) // 40_000 + 1]) < MIN_POINTS:
        return None
    forwards = np.sign(np.median(points[:, 2]))
    ahead = points[:, 2] * forwards
    if (ahead > 0).mean() < 0.999:
        return None
    slopes = points[ahead > 0, :2] / ahead[ahead > 0, None]
    low, high = np.percentile(slopes, [0.5, 99.5], axis=0)
    width = high - low
    if not ((width > 0.4) & (width < 3) & (np.abs(low + high) < 0.25 * width)).all():
        return None
    # Seen from its camera, a view has one surface along each ray; a room has a near and a far one.
    rays = np.floor((slopes - low) / width * 60) @ (1, 1000)
    order = np.lexsort((ahead[ahead > 0], rays))
    steps = np.diff(np.log(ahead[ahead > 0][order]))[np.diff(rays[order]) == 0]
    if (steps > 0.1).sum() >= 0.3 * len(np.unique(rays)):
        return None
    return "-y" if forwards > 0 else "y"
