"""Start a network from a trained model's weights, even if that model has other classes."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from roomsense.labels import NYU40_PARENT
from roomsense.segmenters.manifest import SparseManifest, VisionManifest, read_manifest
from roomsense.segmenters.models import model_folder
from roomsense.support.errors import InputError
from roomsense.training.export import load_weights, read_weights
from roomsense.training.loop import Run
from roomsense.training.network import SparseUNet
from roomsense.training.vision_network import LINK_TO_LOGITS, ImageHead, VisionUNet

# A new class starts at a twentieth of its parent's probability, so the first labels do not change.
_NEW_CLASS_BIAS = -3.0


def start_from(network: SparseUNet, run: Run) -> None:
    """Take the weights of `run.init`. Of its classifier, take the rows that the data can use."""
    if run.init is None:
        return
    folder = model_folder(run.init)
    manifest = read_manifest(folder)
    if not isinstance(manifest, SparseManifest):
        raise InputError(f"--init needs a sparse model; {run.init} is of kind {manifest.kind!r}")
    _take_weights(network, folder / manifest.file, manifest.classes, run.data.classes)


def start_vision_from(network: VisionUNet, head: ImageHead, run: Run, encoder: str) -> None:
    """`run.init` is a sparse model, or a vision model on the same encoder."""
    folder = None if run.init is None else model_folder(run.init)
    if folder is None or not isinstance(manifest := read_manifest(folder), VisionManifest):
        start_from(network.sparse, run)
        return
    if manifest.encoder != encoder:
        raise InputError(f"--init {run.init} needs --encoder {manifest.encoder}")
    _take_weights(network, folder / manifest.file, manifest.classes, run.data.classes)
    load_weights(head, folder / manifest.image_file)


def _take_weights(
    network: nn.Module, path: Path, source_classes: Sequence[str], classes: Sequence[str]
) -> None:
    stored = read_weights(path)
    for name, fresh in network.state_dict().items():
        if "classify." in name:
            _copy_rows(stored[name], source_classes, fresh, classes)
        elif name == LINK_TO_LOGITS:
            _copy_rows(stored[name].T, source_classes, fresh.T, classes)
        elif not name.endswith("num_batches_tracked"):
            fresh.copy_(stored[name])


def _copy_rows(
    source: Tensor, source_classes: Sequence[str], target: Tensor, target_classes: Sequence[str]
) -> None:
    """Each class takes the row of its own name, or else of its parent, or else keeps its own."""
    for row, name in enumerate(target_classes):
        if name in source_classes:
            target[row] = source[source_classes.index(name)]
        elif (parent := NYU40_PARENT.get(name)) and parent in source_classes:
            is_bias = source.ndim == 1
            target[row] = source[source_classes.index(parent)] + _NEW_CLASS_BIAS * is_bias
