"""Train the vision network. The image encoder stays frozen, in the int8 form that serves."""

import numpy as np
import torch
from torch import Tensor, nn

from roomsense.segmenters.manifest import VisionManifest
from roomsense.segmenters.sparse_inputs import FINEST_CELL
from roomsense.segmenters.vision.encoder import load_encoder
from roomsense.segmenters.vision.encoder_specs import SMALL_ENCODER, EncoderSpec
from roomsense.segmenters.vision.patches import IMAGE_FEATURES, bilinear_taps, delegates
from roomsense.support.errors import InputError
from roomsense.training.augment import Sample
from roomsense.training.batches import collate
from roomsense.training.crops import CROPS, DRAWN, EncodedCrops
from roomsense.training.loop import Run, fit
from roomsense.training.loss import Loss
from roomsense.training.model_folder import write_model
from roomsense.training.vision_network import ImageHead, VisionUNet
from roomsense.training.warm_start import start_vision_from

# A second loss classifies the image features alone, so that the head learns from the first step.
_IMAGE_LOSS_WEIGHT = 0.3
# Beside an encoder's time the finest cell costs little, except for the small one on a small image.
_SMALL_CELLS = {"small": 0.06, "base": FINEST_CELL}


def train_vision(run: Run, encoder: EncoderSpec = SMALL_ENCODER) -> None:
    if all(example.frame.image is None for example in run.data.spread(20)):
        raise InputError("a vision model needs frames with images: train sparse on this data")
    recipe = run.begin(default_epochs=48) | {"encoder": encoder.name}
    encoded, crops = EncodedCrops(load_encoder(encoder), run.cache), CROPS[encoder.name]
    classes = len(run.data.classes)
    network, head = VisionUNet(classes), ImageHead(encoder.token_width)
    probe = nn.Linear(IMAGE_FEATURES, classes)
    start_vision_from(network, head, run, encoder.name)
    loss, rng = Loss(run.data), np.random.default_rng(run.seed)

    def image_features(sample: Sample) -> Tensor:
        if sample.view is None:
            return torch.zeros(len(sample.voxels.points), IMAGE_FEATURES)
        crop = crops[rng.integers(len(crops))] if sample.is_photograph else DRAWN
        tokens, view = encoded.get(sample.view, crop)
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
        total = loss(logits, batch)
        scored = image.index_select(0, batch.scored)
        if (seen := scored.any(dim=1)).any():
            alone = loss.cross_entropy(probe(scored[seen]), loss.targets(batch)[seen])
            total = total + _IMAGE_LOSS_WEIGHT * alone
        return total

    fit(nn.ModuleList([network, head, probe]), run, recipe, loss_of, needs_images=True)
    manifest = VisionManifest(
        classes=run.data.classes,
        cell=FINEST_CELL,
        small_cell=_SMALL_CELLS[encoder.name],
        coarsest_cell=0.1,
        notes=recipe,
        encoder=encoder.name,
    )
    write_model(run, manifest, network, head)
    run.clean_up(recipe)
