"""The grouping network's examples, votes and training, on a tiny library of furniture."""

import numpy as np
import pytest
import torch

from roomsense.geometry.cuboid import Cuboid, overlaps
from roomsense.labels import NO_LABEL
from roomsense.scene.kinds import IS_THING
from roomsense.scene.votes import FRONT, cluster, voted_box
from roomsense.segmenters.runtime import Graph
from roomsense.segmenters.sparse_inputs import index_tables
from roomsense.synthetic.homes.catalogue import open_catalogue
from roomsense.training.grouping.examples import box_room_example, home_examples
from roomsense.training.grouping.loss import loss_of
from roomsense.training.grouping.network import GroupingNetwork, export_grouping
from roomsense.training.grouping.samples import draw_sample
from roomsense.training.loop import optimise
from synthetic.tiny_library import tiny_furniture


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    rng = np.random.default_rng(0)
    with tiny_furniture(tmp_path_factory.mktemp("furniture")) as folder:
        examples = [*home_examples(open_catalogue(folder), rng), box_room_example(rng)]
    return [draw_sample(example, rng) for example in examples for _ in range(2)]


def test_a_things_cells_stay_in_its_box_and_true_votes_give_that_box_back(samples):
    things = 0
    for sample in samples:
        (owned,) = np.nonzero(sample.owners >= 0)
        assert IS_THING[sample.kinds[owned]].all() and (sample.kinds != NO_LABEL).mean() > 0.5
        for owner in np.flatnonzero(np.bincount(sample.owners[owned]) > 10):
            centre, size, (yaw,) = np.split(sample.boxes[owner], (3, 6))
            box, vote = Cuboid.at(centre, np.maximum(size, 0.1), yaw), sample.votes[owner]
            local = box.local(sample.cells.points[sample.owners == owner])
            assert ((local > box.low - 0.2) & (local < box.high + 0.2)).all(axis=1).mean() > 0.9
            assert overlaps([box], [voted_box(vote, yaw + np.pi / 2)]).item() > 0.99
            assert vote[FRONT] == pytest.approx((-np.sin(yaw), np.cos(yaw)), abs=1e-4)
            things += 1
        odds = np.eye(len(IS_THING), dtype=np.float32)[sample.kinds[owned]]
        found = cluster(sample.votes[sample.owners[owned]], odds, np.ones(len(owned), np.float32))
        assert len({*zip(found, sample.owners[owned], strict=True)}) == len({*sample.owners[owned]})
    assert things > 15


def test_training_lowers_the_loss_and_the_file_computes_what_pytorch_does(samples, tmp_path):
    torch.manual_seed(0)
    network, losses = GroupingNetwork(), []

    def losses_from(_):
        while True:
            losses.append(loss_of(network, samples[-2:], np.random.default_rng(0)))
            yield losses[-1]

    optimise(network, 15, 0.02, tmp_path / "checkpoint.pt", losses_from)
    assert min(losses) < 0.9 * losses[0]
    export_grouping(network, tmp_path / "model.onnx")
    inputs = {"features": samples[0].cells.features, **index_tables(samples[0].cells.levels)}
    expected = network({name: torch.from_numpy(each) for name, each in inputs.items()}).detach()
    assert np.allclose(Graph(tmp_path / "model.onnx").run("votes", inputs), expected, atol=1e-3)
