"""Train GSIP's trees. It needs no PyTorch."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import xgboost
from numpy.random import Generator
from tqdm import tqdm

from roomsense.formats.dataset import Dataset
from roomsense.frames.decode import decode
from roomsense.geometry.simplify import grid_subset
from roomsense.labels import NO_LABEL, NYU40, NYU50, find_label_set
from roomsense.segmenters.gsip.attributes import Attributes, paper_attributes, phone_attributes
from roomsense.segmenters.gsip.forest import DEPTH
from roomsense.segmenters.gsip.hops import hop_features
from roomsense.segmenters.gsip.xgboost_format import from_xgboost
from roomsense.segmenters.manifest import GsipManifest, write_manifest
from roomsense.support.arrays import Array, Bytes
from roomsense.support.errors import InputError
from roomsense.support.machine import cores
from roomsense.training.balance import class_counts
from roomsense.training.stream import Mix, training_samples

_MAX_ROWS_A_CLOUD = 15_000
_ROWS_AN_AUGMENTED_SAMPLE = 100
_REDRAWN_SHARE = 0.15  # Such views teach the floor from a low camera.
_RARITY_POWER = 0.5  # A class a hundred times rarer has its points drawn ten times as often.


@dataclass(frozen=True)
class GsipSettings:
    """The defaults are the paper's."""

    rounds: int = 128
    attributes: str = "paper"
    cell: float = 0.04
    bits: int = 32
    rows: int = 300_000
    seed: int = 0


@dataclass(frozen=True, eq=False)
class _TrainingCloud:
    attributes: Attributes
    cell: float
    candidates: Array  # the labelled points
    labels: Bytes
    has_color: bool


def train_gsip(
    data: Dataset, folder: Path, labels_name: str | None, settings: GsipSettings
) -> None:
    """`labels_name` merges NYUv2's classes; the default for that data is `nyu13`."""
    default = "nyu13" if data.classes in (NYU40, NYU50) else None
    label_set = find_label_set(data.classes, labels_name or default, "the data")
    rng = np.random.default_rng(settings.seed)
    if settings.attributes == "paper":
        units, count = _rooms(data, settings.cell), len(data)
    else:
        count = max(settings.rows // _ROWS_AN_AUGMENTED_SAMPLE, 1)
        units = islice(_augmented(data, rng), count)
    frequencies = np.bincount(label_set.group_of, class_counts(data), len(label_set.classes))
    odds = np.maximum(frequencies / frequencies.sum(), 1e-4) ** -_RARITY_POWER

    first = list(islice(units, 8))
    scales = np.mean([hop_features(u.attributes, u.cell).scales for u in first], axis=0).tolist()
    rows, labels, all_have_color = [], [], True
    for unit in tqdm(chain(first, units), "features", total=count, mininterval=2):
        own = label_set.regroup(unit.labels)
        wanted = min(-(-settings.rows // count), _MAX_ROWS_A_CLOUD)
        # Sorting by an exponential draw over the odds picks by the odds, without replacement.
        drawn = np.argsort(rng.exponential(size=len(own)) / odds[own])[:wanted]
        features = hop_features(unit.attributes, unit.cell, scales).rows(unit.candidates[drawn])
        rows.append(features.astype(f"float{settings.bits}"))
        labels.append(own[drawn])
        all_have_color &= unit.has_color

    booster = boost(np.concatenate(rows), np.concatenate(labels), len(odds), settings.rounds)
    forest = from_xgboost(json.loads(booster.save_raw("json")), settings.bits == 16)
    manifest = GsipManifest.model_validate(
        {
            "classes": label_set.classes,
            "cell": settings.cell,
            "coarsest_cell": min(2.4 * settings.cell, 1),
            "attributes": settings.attributes,
            "needs_color": all_have_color,
            "hop_scales": scales,
            "notes": {"examples": len(data), **asdict(settings)},
        }
    )
    forest.save(folder / manifest.file)
    write_manifest(folder, manifest)


def boost(rows: Array, labels: Array, classes: int, rounds: int) -> xgboost.Booster:
    matrix = xgboost.QuantileDMatrix(rows, labels, max_bin=64, nthread=cores())
    options = {
        "objective": "multi:softprob",
        "num_class": classes,
        "max_depth": DEPTH,
        "max_bin": 64,
        "base_score": 0,
        "colsample_bytree": 0.5,
        "max_delta_step": 2,  # Keeps the first steps of a rare class from overshooting.
        "nthread": cores(),
    }
    booster = xgboost.Booster(options, [matrix])
    for step in tqdm(range(rounds), "trees", mininterval=2):
        booster.update(matrix, step)
    return booster


def _rooms(data: Dataset, cell: float) -> Iterator[_TrainingCloud]:
    found = False
    for example in data:
        readings = decode(example.frame)
        kept = grid_subset(readings.cloud.points, cell).kept
        cloud, labels = (
            readings.cloud.take(kept).colored(),
            example.labels.take(readings.indices[kept]),
        )
        (labelled,) = np.nonzero(labels != NO_LABEL)
        if len(labelled):
            found, has_color = True, cloud.colors is not None
            yield _TrainingCloud(
                paper_attributes(cloud, cell), cell, labelled, labels[labelled], has_color
            )
    if not found:
        raise InputError(f"no labelled point is left after thinning on a grid of {cell} m")


def _augmented(data: Dataset, rng: Generator) -> Iterator[_TrainingCloud]:
    for sample in training_samples(data, Mix(redrawn=_REDRAWN_SHARE), rng, needs_images=False):
        is_labelled = sample.labels != NO_LABEL
        scored, labels = sample.scored[is_labelled], sample.labels[is_labelled]
        attributes = phone_attributes(sample.voxels)
        yield _TrainingCloud(attributes, sample.cell, scored, labels, has_color=False)
