"""Where a visit lies in a room, if that can be told. docs/locating.md explains the method."""

import math

import numpy as np

from roomsense.frames.result import Doubt
from roomsense.geometry.projection import transformed
from roomsense.labels import shell_classes
from roomsense.room.alignment import ROUGH, align, measure, sideways_grip
from roomsense.room.depth_map import FARTHEST
from roomsense.room.landmarks import surface_patches, telling, wall_direction, within
from roomsense.room.match import CHANCE_CONFLICT, LEAST_FURNITURE, LEAST_GRIP, Match
from roomsense.room.room import Room
from roomsense.room.voting import rough_poses
from roomsense.support.arrays import Array

_VISIT_SPACING, _ROOM_SPACING = 0.14, 0.2  # metres between patches
_VISIT_RADIUS = 6.0  # A long visit has drifted, so only what lies around its camera is used.
_VOTERS, _ALIGNED = 150, 500  # how many patches vote, and how many give the final pose
_TRIED, _REFINED = 32, 4  # how many poses get a rough alignment, and how many a fine one
_FINE = 0.15, 0.15, 0.15, 0.1, 0.1, 0.06  # reaches
_SAME_METRES, _SAME_RADIANS = 0.3, math.radians(8)
_ASKEW_RADIANS = math.radians(10)
_BEYOND_DOUBT, _RIVAL = 1.3, 0.3  # scores


def is_same_place(first: Array, second: Array, eye: Array) -> bool:
    """Whether two poses put a camera at `eye` in much the same place."""
    apart = np.linalg.norm((first - second)[:3] @ np.append(eye, 1))
    return bool(apart < _SAME_METRES and first[:2, 0] @ second[:2, 0] > math.cos(_SAME_RADIANS))


class Comparison:
    """A visit, around its camera at `eye`, and a room. It changes neither."""

    def __init__(self, visit: Room, eye: Array, room: Room) -> None:
        self._visit, self._room, self._eye = visit, room, eye
        self._plain = surface_patches(visit, _VISIT_SPACING, eye, _VISIT_RADIUS)
        self._telling = telling(self._plain)
        self._landmarks = surface_patches(room, _ROOM_SPACING)
        # Large planes set the heading best, and small things the shift along them.
        weights = np.sqrt(self._plain.weights * self._telling.weights)
        self._aligned = self._plain._replace(weights=weights).weightiest(_ALIGNED)
        shell = shell_classes(room.label_set.classes)
        self._is_furniture = ~np.isin(np.arange(256), shell)
        # A model that has no name for walls calls everything furniture, which then proves little.
        self._most_furniture = 0.8 if shell else 0.2

    def search(self, hinted: Match | None = None) -> Match | Doubt:
        """The visit's place, or why it cannot be told. A likely hint is hard to overrule."""
        if hinted is None or not hinted.is_likely:
            return self._search()
        found = hinted if hinted.score > _BEYOND_DOUBT else self._search()
        return found if isinstance(found, Match) and found.score > hinted.score + _RIVAL else hinted

    def refined(self, pose: Array, is_rough: bool = False) -> Match:
        return self.at(align(self._room.field, self._aligned, pose, ROUGH * is_rough + _FINE))

    def at(self, pose: Array) -> Match:
        own, room = self._telling, self._room
        fit = measure(room.field, own, pose)
        labels = room.labels_near(transformed(own.points, pose.astype(np.float32)), room.label_set)
        matched = own.weights * fit.on_surface
        near = self._landmarks.take(
            within(self._landmarks.points, pose[:3] @ (*self._eye, 1), FARTHEST)
        )
        back = measure(self._visit.field, near, np.linalg.inv(pose))
        (seen,) = np.nonzero(back.on_surface + back.in_empty + back.beside)
        theirs = telling(near.take(seen)).weights
        support = matched.sum() + theirs @ back.on_surface[seen]
        # A conflict counts by its plain area, as a wall in the wrong place is no small matter. The
        # root lets a long visit outweigh a few moved things, where a short one must be spotless.
        areas = float(self._plain.weights @ fit.in_empty), float(near.weights @ back.in_empty)
        penalty = (
            2 * math.sqrt(areas[0]) + 1.5 * math.sqrt(areas[1]) + 0.3 * own.weights @ fit.beside
        )
        conflict = float(own.weights @ fit.in_empty + theirs @ back.in_empty[seen])
        furniture = matched @ (self._is_furniture[labels] & self._is_furniture[own.labels])
        return Match(
            pose,
            float(support + 0.5 * (matched @ (labels == own.labels)) - penalty) / 2.5,
            float(support),
            conflict,
            sum(areas) - conflict,
            sideways_grip(own, fit.on_surface),
            min(float(furniture), self._most_furniture),
        )

    def is_askew(self, pose: Array) -> bool:
        """Whether both have walls at right angles, which this pose does not make parallel."""
        own, theirs = wall_direction(self._plain), wall_direction(self._landmarks)
        if own is None or theirs is None:
            return False
        slant = own + math.atan2(pose[1, 0], pose[0, 0]) - theirs
        return abs(math.remainder(slant, math.pi / 2)) > _ASKEW_RADIANS

    def _search(self) -> Match | Doubt:
        if sideways_grip(self._telling, 1) < LEAST_GRIP or not self._has_furniture():
            return "too_plain"
        matches = sorted(map(self.refined, self._likely_poses()), key=lambda each: -each.score)
        if not matches or not matches[0].is_sure:
            return "no_match"
        best, *others = matches
        if any(self._rivals(other, best) for other in others):
            return "ambiguous"
        return best if best.furniture > LEAST_FURNITURE else "too_plain"

    def _has_furniture(self) -> bool:
        own = self._telling
        return bool(own.weights @ self._is_furniture[own.labels] > LEAST_FURNITURE)

    def _likely_poses(self) -> list[Array]:
        field, voters = self._room.field, self._telling.weightiest(_VOTERS)
        poses, votes = rough_poses(voters, self._landmarks)
        tried = []
        for pose in poses[np.argsort(-votes, kind="stable")[:_TRIED]]:
            pose = align(field, voters, pose, ROUGH)
            fit = measure(field, voters, pose)
            tried.append((float(voters.weights @ (fit.on_surface - fit.in_empty)), pose))
        tried.sort(key=lambda each: -each[0])
        likely: list[Array] = []
        for fitting, pose in tried:
            if len(likely) == _REFINED or fitting <= 0.2 * tried[0][0]:
                break
            if not any(is_same_place(pose, other, self._eye) for other in likely):
                likely.append(pose)
        return likely

    def _rivals(self, other: Match, best: Match) -> bool:
        """A twin may be the true place, though the room knows it less well or more noisily."""
        if is_same_place(other.pose, best.pose, self._eye):
            return False
        is_twin = (
            other.score > -0.1
            and other.conflict < 0.25 * other.support
            and other.support > best.support / 2
            and other.furniture > best.furniture / 2
        )
        is_as_good = (
            other.score > 0.6 * best.score or other.conflict < best.conflict + CHANCE_CONFLICT
        )
        return is_twin or (other.score > _RIVAL and is_as_good)
