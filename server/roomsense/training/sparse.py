"""Train the sparse network."""

from torch import Tensor

from roomsense.segmenters.manifest import SparseManifest, read_manifest, write_manifest
from roomsense.segmenters.models import model_folder
from roomsense.support.errors import InputError
from roomsense.training.augment import Sample
from roomsense.training.batches import Loss, collate
from roomsense.training.export import export_network, load_weights
from roomsense.training.loop import Run, fit
from roomsense.training.network import SparseUNet


def train_sparse(run: Run) -> None:
    recipe = run.begin(default_epochs=120)
    network, loss = SparseUNet(len(run.data.classes)), Loss(run.data)
    start_from(network, run)

    def loss_of(samples: list[Sample]) -> Tensor:
        batch = collate(samples)
        return loss(network(batch.inputs, batch.scored), batch.labels)

    fit(network, run, recipe, loss_of, colorless=0.3)
    manifest = SparseManifest(classes=run.data.classes, cell=0.06, coarsest_cell=0.16, notes=recipe)
    export_network(network, run.folder / manifest.file)
    write_manifest(run.folder, manifest)
    run.checkpoint(recipe).unlink(missing_ok=True)


def start_from(network: SparseUNet, run: Run) -> None:
    """Take the weights of `run.init`, but for its classifier if its classes are others."""
    if run.init is None:
        return
    folder = model_folder(run.init)
    manifest = read_manifest(folder)
    if not isinstance(manifest, SparseManifest):
        raise InputError(f"--init needs a sparse model; {run.init} is of kind {manifest.kind!r}")
    load_weights(network, folder / manifest.file, manifest.classes == run.data.classes)
