"""The ONNX files against PyTorch, spconv and the encoder's reference implementation."""

import json

import numpy as np
import pytest
from PIL import Image

from helpers import run_cli, write_own_dataset
from roomsense import Pipeline, load_model
from roomsense.formats.dataset import Dataset
from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import decode
from roomsense.labels import NYU40, NYU50
from roomsense.segmenters.models import model_folder
from roomsense.segmenters.sparse_inputs import network_inputs, voxelize
from roomsense.segmenters.vision.encoder import REPOSITORY, load_encoder
from roomsense.segmenters.vision.patches import IMAGE_FEATURES, SMALL, delegates, resize_to_patches

torch = pytest.importorskip("torch", reason="PyTorch is the `train` extra")

from roomsense.training.augment import make_sample  # noqa: E402
from roomsense.training.batches import Loss, collate  # noqa: E402
from roomsense.training.export import load_weights  # noqa: E402
from roomsense.training.loop import Run  # noqa: E402
from roomsense.training.network import ResidualBlock, SparseUNet  # noqa: E402
from roomsense.training.vision import train_vision  # noqa: E402
from roomsense.training.vision_network import VisionUNet  # noqa: E402
from roomsense.training.warm_start import start_from  # noqa: E402


def shipped(kind, name):
    network = kind(40).eval()
    load_weights(network, model_folder(name) / "model.onnx")
    return network


def in_pytorch(network, inputs):
    with torch.no_grad():
        return network({name: torch.from_numpy(array) for name, array in inputs.items()}).numpy()


@pytest.mark.parametrize("count", [1, 100, 4097, 200_000])
def test_onnx_agrees_with_pytorch(room, count):
    one = voxelize(decode(room.frame).cloud, 0.05).points
    points = np.concatenate(
        [one + np.float32([10 * i, 0, 0]) for i in range(count // len(one) + 2)]
    )
    inputs = network_inputs(voxelize(Cloud(points[:count]), 0.05))
    served = load_model("sparse").without_image.graph.run("probabilities", inputs)
    assert len(served) > 0.99 * count
    assert (
        np.mean(served.argmax(1) == in_pytorch(shipped(SparseUNet, "sparse"), inputs).argmax(1))
        >= 0.999
    )


def test_vision_onnx_agrees_with_pytorch(views, encoder):
    voxels = voxelize(decode(views[0].frame).cloud, 0.05)
    image = np.random.default_rng(0).standard_normal(
        (len(voxels.points), IMAGE_FEATURES), np.float32
    )
    inputs = {**network_inputs(voxels), **delegates(voxels.levels), "image": image}
    served = load_model("vision").with_image[0].graph.run("probabilities", inputs)
    assert (
        np.mean(served.argmax(1) == in_pytorch(shipped(VisionUNet, "vision"), inputs).argmax(1))
        >= 0.999
    )


def test_spconv_computes_the_same_network(views):
    peers = pytest.importorskip("roomsense.training.spconv_peer")
    voxels, threads = (
        voxelize(decode(views[0].frame).cloud.colored(), 0.05),
        torch.get_num_threads(),
    )
    # On more than one thread, spconv's CPU results vary from run to run.
    peer = peers.SpconvPeer.load(model_folder("sparse"), threads=1)
    theirs = peer(voxels.features, peer.coordinates(voxels.points, 0.05))
    torch.set_num_threads(threads)
    ours = load_model("sparse").without_image.graph.run("probabilities", network_inputs(voxels))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_mirrored_backward_pass_is_autograds(views):
    table = torch.from_numpy(voxelize(decode(views[0].frame).cloud, 0.05).levels[1].neighbours)
    torch.manual_seed(0)
    block, rows = (
        ResidualBlock(32).eval().double(),
        torch.randn(len(table), 32).double().requires_grad_(),
    )
    gradients = []
    for block.training in True, False:
        loss = block(rows, table).square().sum()
        gradients.append(torch.autograd.grad(loss, [rows, block.convolve.weight]))
    torch.testing.assert_close(*gradients)


def test_samples_in_a_batch_do_not_touch(views):
    rng, network = np.random.default_rng(0), shipped(SparseUNet, "sparse")
    samples = [make_sample(view, rng, colorless=0.5) for view in views[:3]]
    batch = collate(samples)
    apart = [in_pytorch(network, network_inputs(s.voxels))[s.scored] for s in samples]
    np.testing.assert_allclose(
        network(batch.inputs, batch.scored).detach(), np.concatenate(apart), atol=1e-3
    )


def test_the_int8_encoder_matches_transformers(data, encoder):
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    try:
        reference = transformers.Dinov2Model.from_pretrained(REPOSITORY, config=config)
    except OSError:
        pytest.skip("the encoder was converted from a folder, not from the hub")
    pixels = resize_to_patches(Image.open(data / "nyuv2/color/0003.jpg"), SMALL)
    normalised = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        theirs = reference(
            torch.tensor(normalised).float().permute(2, 0, 1)[None]
        ).last_hidden_state
    ours = torch.from_numpy(load_encoder().encode(pixels)[..., -384:]).flatten(0, 1)
    assert torch.cosine_similarity(ours, theirs[0, 1:]).mean() > 0.97


def started_from_sparse(classes, folder):
    network = SparseUNet(len(classes)).eval()
    start_from(network, Run(Dataset(classes, []), folder, epochs=1, init="sparse", seed=0))
    return network


def test_new_classes_start_from_their_parents_and_change_no_label(views, tmp_path):
    inputs = network_inputs(voxelize(decode(views[0].frame).cloud, 0.05))
    before = in_pytorch(shipped(SparseUNet, "sparse"), inputs)
    after = in_pytorch(started_from_sparse(NYU50, tmp_path), inputs)
    np.testing.assert_allclose(after[:, :40], before, atol=1e-4)
    assert np.array_equal(after.argmax(1), before.argmax(1))
    assert np.ptp(after[:, NYU50.index("bin")] - before[:, NYU40.index("otherfurniture")]) < 1e-3


def test_a_users_classes_keep_the_rows_of_the_names_that_they_share(tmp_path):
    ours = started_from_sparse(("pipe", "floor", "wall"), tmp_path).classify.weight
    assert torch.equal(ours[1:], shipped(SparseUNet, "sparse").classify.weight[[1, 0]])


def test_the_loss_tells_a_fine_class_from_its_parent(views):
    loss = Loss(Dataset(NYU50, [lambda: views[0]]))
    stove, parent, wall = (
        loss(10 * torch.eye(50)[[NYU50.index(guess)]], torch.tensor([NYU50.index("stove")]))
        for guess in ("stove", "otherstructure", "wall")
    )
    assert stove < 0.01 < 1 < parent < wall


def test_sparse_learns_a_users_classes_from_the_shipped_weights(tmp_path, capsys):
    data, folder = write_own_dataset(tmp_path), tmp_path / "mine"
    run_cli(capsys, "train", "sparse", data, "-o", folder, "--init", "sparse", "--epochs", 80)
    assert json.loads(run_cli(capsys, "evaluate", data, "--model", folder, "--json"))["miou"] > 70
    assert sorted(path.name for path in folder.iterdir()) == ["model.json", "model.onnx"]


def test_vision_trains_calibrates_and_serves(tmp_path, views, encoder):
    data = Dataset(NYU40, [lambda view=view: view for view in views[:2]])
    train_vision(Run(data, tmp_path, epochs=2, init="sparse", seed=0), held_out=data)
    ours, start = (Pipeline(model).label(views[3].frame) for model in (tmp_path, "sparse"))
    assert ours.source == tmp_path.name
    assert np.mean(ours.labels == start.labels) > 0.9
