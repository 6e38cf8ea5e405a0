"""Train the sparse network."""

from torch import Tensor

from roomsense.segmenters.manifest import SparseManifest, write_manifest
from roomsense.training.augment import Sample
from roomsense.training.batches import Loss, collate
from roomsense.training.export import export_network
from roomsense.training.loop import Run, fit
from roomsense.training.network import SparseUNet
from roomsense.training.warm_start import start_from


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
