"""Train the vision network. The image encoder stays frozen, in the int8 form that serves."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from roomsense.formats.dataset import Dataset
from roomsense.segmenters.manifest import MANIFEST, VisionManifest, write_manifest
from roomsense.segmenters.vision.encoder import load_encoder
from roomsense.segmenters.vision.encoder_specs import SMALL_ENCODER, EncoderSpec
from roomsense.segmenters.vision.patches import IMAGE_FEATURES, bilinear_taps, delegates
from roomsense.support.errors import InputError
from roomsense.training.augment import Sample
from roomsense.training.batches import Loss, collate, iou_loss
from roomsense.training.calibrate import best_temperature
from roomsense.training.crops import CROPS, EncodedCrops
from roomsense.training.export import export_image_head, export_network
from roomsense.training.loop import Run, fit
from roomsense.training.vision_network import ImageHead, VisionUNet
from roomsense.training.warm_start import start_from

# A second loss classifies the image features alone, so that the head learns from the first step.
_IMAGE_LOSS_WEIGHT = 0.3
_IOU_LOSS_WEIGHT = 0.75
# The cell that the model serves at. Beside the base encoder's time, the finest one costs little.
_CELLS = {"small": 0.06, "base": 0.04}


def train_vision(
    run: Run,
    held_out: Dataset | None,
    encoder: EncoderSpec = SMALL_ENCODER,
    features: Path | None = None,
) -> None:
    """`held_out` calibrates the confidence. Encoded images stay in `features`, if it is given."""
    if all(example.frame.image is None for example in run.data.spread(20)):
        raise InputError("a vision model needs frames with images: train sparse on this data")
    recipe = run.begin(default_epochs=48) | {"encoder": encoder.name}
    scratch = run.folder / "encoded-crops"
    encoded, crops = EncodedCrops(load_encoder(encoder), features or scratch), CROPS[encoder.name]
    classes = len(run.data.classes)
    network, head = VisionUNet(classes), ImageHead(encoder.token_width)
    probe = nn.Linear(IMAGE_FEATURES, classes)
    start_from(network.sparse, run)
    loss, rng = Loss(run.data), np.random.default_rng(run.seed)

    def image_features(sample: Sample) -> Tensor:
        if sample.view is None or sample.source is None:
            return torch.zeros(len(sample.voxels.points), IMAGE_FEATURES)
        tokens, view = encoded.get(sample.view, crops[rng.integers(len(crops))])
        spots = view.locate(sample.voxels.points)
        taps, weights = map(torch.from_numpy, bilinear_taps(spots, *tokens.shape[:2]))
        table = head(torch.from_numpy(tokens).float())
        return nn.functional.embedding_bag(taps, table, mode="sum", per_sample_weights=weights)

    def loss_of(samples: list[Sample]) -> Tensor:
        batch = collate(samples)
        image = torch.cat([image_features(sample) for sample in samples])
        starts = np.cumsum([0] + [len(sample.voxels.points) for sample in samples])
        own = [delegates(sample.voxels.levels) for sample in samples]
        joined = {
            name: torch.from_numpy(
                np.concatenate([o[name] + s for o, s in zip(own, starts, strict=False)])
            )
            for name in own[0]
        }
        logits = network({**batch.inputs, **joined, "image": image}, batch.scored)
        total = loss(logits, batch.labels) + _IOU_LOSS_WEIGHT * iou_loss(logits, batch.labels)
        scored = image.index_select(0, batch.scored)
        if (seen := scored.any(dim=1)).any():
            total = total + _IMAGE_LOSS_WEIGHT * loss(probe(scored[seen]), batch.labels[seen])
        return total

    fit(nn.ModuleList([network, head, probe]), run, recipe, loss_of, colorless=0.05)
    manifest = VisionManifest(
        classes=run.data.classes,
        cell=_CELLS[encoder.name],
        coarsest_cell=0.1,
        notes=recipe,
        encoder=encoder.name,
    )
    _write_model(run.folder, manifest, network, head, held_out)
    run.checkpoint(recipe).unlink(missing_ok=True)
    if features is None:
        shutil.rmtree(scratch)


def _write_model(
    folder: Path,
    manifest: VisionManifest,
    network: VisionUNet,
    head: ImageHead,
    held_out: Dataset | None,
) -> None:
    """The files work only together, so all are written before any replaces an earlier model's."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        draft = Path(name)
        export_image_head(head, draft / manifest.image_file)
        export_network(network, draft / manifest.file)
        write_manifest(draft, manifest)
        if held_out is not None:
            export_network(network, draft / manifest.file, best_temperature(draft, held_out))
        for file in manifest.image_file, manifest.file, MANIFEST:
            (draft / file).replace(folder / file)
