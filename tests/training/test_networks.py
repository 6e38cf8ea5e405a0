"""The ONNX files against PyTorch, spconv and the encoder's reference implementation."""

import json

import numpy as np
import pytest
from PIL import Image

from helpers import model_of_40_classes, run_cli, write_own_dataset
from roomsense import InputError, Pipeline, load_model
from roomsense.formats.dataset import Dataset
from roomsense.frames.cloud import Cloud
from roomsense.frames.decode import decode
from roomsense.frames.view import View
from roomsense.labels import NO_LABEL, NYU40, NYU50
from roomsense.segmenters.models import model_folder
from roomsense.segmenters.sparse_inputs import network_inputs, voxelize
from roomsense.segmenters.vision.encoder import load_encoder
from roomsense.segmenters.vision.encoder_specs import ENCODERS
from roomsense.segmenters.vision.patches import IMAGE_FEATURES, SMALL, delegates, resize_to_patches

torch = pytest.importorskip("torch", reason="PyTorch is the `train` extra")

from roomsense.training.augment import make_sample  # noqa: E402
from roomsense.training.batches import Batch, collate  # noqa: E402
from roomsense.training.crops import Crop, EncodedCrops  # noqa: E402
from roomsense.training.export import load_weights, read_weights  # noqa: E402
from roomsense.training.loop import Run  # noqa: E402
from roomsense.training.loss import Loss, iou_loss  # noqa: E402
from roomsense.training.network import ResidualBlock, SparseUNet  # noqa: E402
from roomsense.training.vision import train_vision  # noqa: E402
from roomsense.training.vision_network import ImageHead, VisionUNet  # noqa: E402
from roomsense.training.warm_start import start_from, start_vision_from  # noqa: E402


def shipped(kind, name):
    network = kind(50).eval()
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
    samples = [make_sample(view, NYU50, rng, colorless=0.5) for view in views[:3]]
    batch = collate(samples)
    apart = [in_pytorch(network, network_inputs(s.voxels))[s.scored] for s in samples]
    np.testing.assert_allclose(
        network(batch.inputs, batch.scored).detach(), np.concatenate(apart), atol=1e-3
    )


@pytest.fixture(params=ENCODERS)
def any_encoder(request):
    request.getfixturevalue("encoder" if request.param == "small" else "base_encoder")
    return load_encoder(ENCODERS[request.param])


def test_the_int8_encoder_matches_transformers(data, any_encoder):
    encoder, transformers = any_encoder, pytest.importorskip("transformers")
    width, heads = {"small": (384, 6), "base": (768, 12)}[encoder.spec.name]
    config = transformers.Dinov2Config(hidden_size=width, num_attention_heads=heads, image_size=518)
    try:
        reference = transformers.Dinov2Model.from_pretrained(
            encoder.spec.repository, config=config, local_files_only=True
        )
    except OSError:
        pytest.skip("the encoder was converted from a folder, not from the hub")
    pixels = resize_to_patches(Image.open(data / "nyuv2/color/0003.jpg"), SMALL)
    normalised = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        layers = reference(
            torch.tensor(normalised).float().permute(2, 0, 1)[None], output_hidden_states=True
        ).hidden_states
        theirs = torch.stack(
            [reference.layernorm(layers[n][0, 1:]) for n in encoder.spec.tapped_layers], 1
        )
    ours = torch.from_numpy(encoder.encode(pixels)).reshape(theirs.shape)
    assert torch.cosine_similarity(ours, theirs, dim=2).mean(dim=0).min() > 0.97


def started_from_sparse(classes, folder, init="sparse"):
    network = SparseUNet(len(classes)).eval()
    start_from(network, Run(Dataset(classes, []), folder, epochs=1, init=init, seed=0))
    return network


def test_new_classes_start_from_their_parents_and_change_no_label(views, tmp_path):
    inputs = network_inputs(voxelize(decode(views[0].frame).cloud, 0.05))
    before = in_pytorch(started_from_sparse(NYU40, tmp_path), inputs)
    after = in_pytorch(started_from_sparse(NYU50, tmp_path, model_of_40_classes(tmp_path)), inputs)
    np.testing.assert_allclose(after[:, :40], before, atol=1e-4)
    assert np.array_equal(after.argmax(1), before.argmax(1))
    assert np.ptp(after[:, NYU50.index("bin")] - before[:, NYU40.index("otherfurniture")]) < 1e-3


def test_a_users_classes_keep_the_rows_of_the_names_that_they_share(tmp_path):
    ours = started_from_sparse(("pipe", "floor", "wall"), tmp_path).classify.weight
    assert torch.equal(ours[1:], shipped(SparseUNet, "sparse").classify.weight[[1, 0]])


def batch_of(labels, taught=None):
    return Batch({}, torch.arange(len(labels)), torch.tensor(labels), taught)


def test_an_unlabelled_voxel_learns_from_the_teacher_alone(views):
    loss, taught = Loss(Dataset(NYU50, [lambda: views[0]])), 255 * torch.eye(50)[[3, 3, 3]]
    taught[2] = 0
    targets = loss.targets(batch_of([NO_LABEL, 5, NO_LABEL], taught))
    assert targets[0, 3] == 1
    assert targets[1, 5] > targets[1, 3] > 0
    assert not targets[2].any()
    assert loss(torch.zeros(1, 50), batch_of([NO_LABEL])) == 0


def test_a_vision_model_goes_on_from_its_own_weights(tmp_path):
    network, head = VisionUNet(40), ImageHead(ENCODERS["small"].token_width)
    run = Run(Dataset(NYU40, []), tmp_path, epochs=1, init="vision", seed=0)
    start_vision_from(network, head, run, "small")
    assert torch.equal(network.links[4], shipped(VisionUNet, "vision").links[4][:, :40])
    assert torch.equal(
        head.out.bias, read_weights(model_folder("vision") / "image.onnx")["out.bias"]
    )
    with pytest.raises(InputError, match="--encoder small"):
        start_vision_from(network, head, run, "base")


def test_the_loss_tells_a_fine_class_from_its_parent(views):
    loss = Loss(Dataset(NYU50, [lambda: views[0]]))
    stove, parent, wall = (
        loss(10 * torch.eye(50)[[NYU50.index(guess)]], batch_of([NYU50.index("stove")]))
        for guess in ("stove", "otherstructure", "wall")
    )
    assert stove < 0.01 < 1 < parent < wall


def test_the_iou_loss_of_sure_guesses_is_one_minus_their_mean_iou():
    truth, guesses = np.random.default_rng(0).choice(4, (2, 300), p=(0.6, 0.25, 0.1, 0.05))
    ious = [
        np.sum((truth == k) & (guesses == k)) / np.sum((truth == k) | (guesses == k))
        for k in range(4)
    ]
    loss = iou_loss(torch.eye(4)[guesses], torch.from_numpy(truth))
    assert loss.item() == pytest.approx(1 - np.mean(ious), abs=1e-5)


def test_sparse_learns_a_users_classes_from_the_shipped_weights(tmp_path, capsys):
    data, folder = write_own_dataset(tmp_path), tmp_path / "mine"
    run_cli(capsys, "train", "sparse", data, "-o", folder, "--init", "sparse", "--epochs", 80)
    assert json.loads(run_cli(capsys, "evaluate", data, "--model", folder, "--json"))["miou"] > 70
    assert sorted(path.name for path in folder.iterdir()) == ["model.json", "model.onnx"]


def test_vision_trains_calibrates_and_serves(tmp_path, views, any_encoder):
    data = Dataset(NYU50, [lambda: views[0]])
    run = Run(data, tmp_path, epochs=4, init="sparse", seed=0, held_out=data)
    train_vision(run, any_encoder.spec)
    ours, start = (Pipeline(model).label(views[3].frame) for model in (tmp_path, "sparse"))
    assert ours.source == tmp_path.name
    assert np.mean(ours.labels == start.labels) > 0.9
    assert {path.name for path in tmp_path.iterdir()} == {"model.json", "model.onnx", "image.onnx"}


class PatchColours:
    """An encoder whose features are each patch's mean colour."""

    spec, calls = ENCODERS["small"], 0

    def encode(self, pixels):
        self.calls += 1
        return pixels.reshape(len(pixels) // 14, 14, -1, 14, 3).mean(axis=(1, 3))


def test_a_crop_is_encoded_once_across_runs(tmp_path, views):
    encoder, (view, other) = PatchColours(), (decode(each.frame).cloud.view for each in views[:2])
    crop = Crop(SMALL, 0.8, True)
    first, again = (EncodedCrops(encoder, tmp_path).get(view, crop) for _ in range(2))
    assert encoder.calls == 1
    assert np.array_equal(first[1].projection, again[1].projection)
    assert not np.array_equal(first[0], EncodedCrops(encoder, tmp_path).get(other, crop)[0])


def test_points_find_their_own_pixels_in_a_mirrored_crop(tmp_path, views):
    cloud = decode(views[0].frame).cloud
    stripes = np.kron(np.random.default_rng(0).integers(0, 2, (6, 8, 1)), np.full((64, 64, 3), 200))
    view = View(stripes.astype(np.uint8), cloud.view.projection)
    colours, cropped = EncodedCrops(PatchColours(), tmp_path).get(view, Crop(768, 0.7, True))
    spots = cropped.locate(cloud.points)
    inside = spots[:, 0] >= 0
    columns, rows = (spots[inside] * colours.shape[1::-1]).astype(int).T
    is_light = colours[rows, columns, 0] > colours.max() / 2
    assert np.mean(is_light == (view.colors(cloud.points)[inside, 0] > 0)) > 0.93
