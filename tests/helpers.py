"""Inputs and plain answers that several test files use."""

import json

import numpy as np
import onnx

from roomsense.cli.main import main
from roomsense.formats.ply.write import labelled_columns, write_ply
from roomsense.labels import NYU40
from roomsense.segmenters.models import model_folder
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.scanner import scan


def random_cloud(seed, most=1500):
    """A volume, a sheet, a line, a lattice full of ties, clumps with strays, or repeated points."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, most)) if seed % 7 else int(rng.integers(1, 6))
    points = rng.uniform(-0.5, 0.5, (count, 3))
    match seed % 6:
        case 1:
            points[:, 2] = 0.3 * points[:, 0] + rng.normal(0, 0.003, count)
        case 2:
            points[:, 1:] = 0
        case 3:
            points = np.round(points * 10) / 40
        case 4:
            points *= rng.choice([0.1, 1, 300], (count, 1), p=[0.6, 0.39, 0.01])
        case 5:
            points = points[rng.integers(0, count // 20 + 1, count)]
    return points.astype(np.float32)


def distances(queries, points):
    return np.linalg.norm(queries[:, None].astype(float) - points[None], axis=2)


def share_called(name, result, where):
    return np.mean(result.labels[where] == result.classes.index(name))


def is_class(example, name):
    return example.labels == NYU40.index(name)


def model_of_40_classes(parent):
    """A folder as a user trained it before the ten finer classes: `sparse` without their rows."""
    folder, graph = parent / "forty", onnx.load(model_folder("sparse") / "model.onnx")
    for weights in graph.graph.initializer:
        if "classify" in weights.name:
            rows = onnx.numpy_helper.to_array(weights)[:40]
            weights.CopyFrom(onnx.numpy_helper.from_array(rows, weights.name))
    del graph.graph.value_info[:]
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 40
    folder.mkdir()
    onnx.save(graph, folder / "model.onnx")
    manifest = {"format": 1, "kind": "sparse", "classes": NYU40, "cell": 0.06}
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def run_cli(capsys, *arguments):
    main([str(argument) for argument in arguments])
    return capsys.readouterr().out


def write_own_dataset(folder):
    """Generated rooms under a user's own class names; `unseen` has no points."""
    classes = ["ground", "top", "rest", "unseen"]
    (folder / "classes.txt").write_text("\n".join(classes))
    for seed, split in enumerate(["train"] * 3 + ["test"]):
        example = scan(generate_room(10 + seed), np.random.default_rng(seed))
        labels = np.select([is_class(example, "floor"), is_class(example, "ceiling")], [0, 1], 2)
        labels, frame = labels[::4].astype(np.uint8), example.frame
        (folder / split).mkdir(exist_ok=True)
        path = folder / split / f"room{seed}.ply"
        write_labelled_ply(path, frame.points[::4], labels, labels, classes)
    return folder


def write_labelled_ply(target, points, labels, confidence, classes, colors=None):
    write_ply(target, {"vertex": labelled_columns(points, colors, labels, confidence)}, classes)
