"""Start a network from a trained model's weights, even if that model has other classes."""

from collections.abc import Sequence

from torch import Tensor

from roomsense.labels import NYU40_PARENT
from roomsense.segmenters.manifest import SparseManifest, read_manifest
from roomsense.segmenters.models import model_folder
from roomsense.support.errors import InputError
from roomsense.training.export import read_weights
from roomsense.training.loop import Run
from roomsense.training.network import SparseUNet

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
    state, stored = network.state_dict(), read_weights(folder / manifest.file)
    for name, fresh in state.items():
        if name.startswith("classify."):
            _copy_rows(stored[name], manifest.classes, fresh, run.data.classes)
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
