"""Train the sparse network."""

from torch import Tensor

from roomsense.segmenters.manifest import SparseManifest
from roomsense.training.augment import Sample
from roomsense.training.batches import collate
from roomsense.training.loop import Run, fit
from roomsense.training.loss import Loss
from roomsense.training.model_folder import write_model
from roomsense.training.network import SparseUNet
from roomsense.training.warm_start import start_from


def train_sparse(run: Run) -> None:
    recipe = run.begin(default_epochs=120)
    network, loss = SparseUNet(len(run.data.classes)), Loss(run.data)
    start_from(network, run)

    def loss_of(samples: list[Sample]) -> Tensor:
        batch = collate(samples)
        return loss(network(batch.inputs, batch.scored), batch)

    fit(network, run, recipe, loss_of, needs_images=False)
    manifest = SparseManifest(classes=run.data.classes, cell=0.06, coarsest_cell=0.16, notes=recipe)
    write_model(run, manifest, network)
    run.clean_up(recipe)
