import numpy as np
import pytest

from roomsense.geometry.profile import CELL, CHANNELS, HEIGHTS, height_profile
from roomsense.segmenters.runtime import Graph
from roomsense.training.upright.clouds import cloud_of
from roomsense.training.upright.examples import example_of
from roomsense.training.upright.variations import turned, varied

torch = pytest.importorskip("torch")
from roomsense.training.upright.train import UprightNetwork, export_upright, train_member  # noqa: E402


def test_a_profile_has_each_level_surface_at_its_height():
    sheet = np.mgrid[0:2:0.05, 0:2:0.05, :1].reshape(3, -1).T
    profile = height_profile(np.vstack([sheet, sheet + np.array([0, 0, 2])]).astype("f4", "C"))
    assert profile.shape == (CHANNELS, HEIGHTS)
    heights = (np.flatnonzero(profile[:-3].sum(axis=0) > 0.1) - HEIGHTS / 2) * CELL
    assert heights == pytest.approx([-1, 1])


@pytest.mark.parametrize("seed", range(8))
def test_a_varied_room_is_still_upright_until_it_is_turned(room, seed):
    rng = np.random.default_rng(seed)
    assert np.isfinite(varied(cloud_of(room.frame), True, rng)).all()
    ups = [
        np.diff(turned(np.float32([[0, 0, 0], [0, 0, 1]]), way, rng), axis=0) for way in range(3)
    ]
    assert [up[0, 2] for up in ups] == pytest.approx([1, -1, 0], abs=0.1)


def test_the_network_learns_and_its_file_answers_as_pytorch_does(room, tmp_path):
    rng, cloud = np.random.default_rng(0), cloud_of(room.frame)
    examples = np.array([example_of(cloud, rng) for _ in range(4)])
    network = UprightNetwork([train_member(examples, 25, 0)])
    export_upright(network, tmp_path / "a.onnx")
    graph, profiles = Graph(tmp_path / "a.onnx"), examples[0]
    verdicts = np.vstack([graph.run("verdicts", {"profiles": each[None]}) for each in profiles])
    np.testing.assert_allclose(verdicts, network(torch.from_numpy(profiles)).detach(), atol=1e-3)
    assert verdicts[:4, 0].argmax() == 0 and verdicts[:, 1].argmin() == 4
