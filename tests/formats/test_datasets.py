import json

import numpy as np
import pytest
from clouds import COLORS, POINTS, room_points, write_ply
from recording_writers import arkitscenes, write

from roomsense.formats.datasets import open_dataset
from roomsense.formats.datasets.arkitscenes import annotated_recordings
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.labels import NYU40, NYU50
from roomsense.support.errors import InputError


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "classes.txt").write_bytes("\ufefffloor\r\ncoffee table\r\n\r\n".encode())
    return tmp_path


def write_labelled(path, labels=(0, 1, -1, 255)):
    write_ply(path, POINTS, COLORS, label=np.int32(labels))


def test_sub_folders_are_splits(folder):
    for name in ("train/a", "train/b", "train/c", "val/a", "val/b", "test/a"):
        write_labelled(folder / f"{name}.ply")
    cases = ((None, "train"), (None, "test"), ("val", "test"), ("train+val", "train"))
    assert [len(open_dataset(folder, *case)) for case in cases] == [3, 1, 2, 5]
    with pytest.raises(InputError, match="no split 'dev'; its splits are test, train, val"):
        open_dataset(folder, "train+dev", "train")


@pytest.mark.parametrize("purpose", ["train", "test"])
def test_files_without_splits(folder, purpose):
    write_labelled(folder / "a.PLY")
    (example,) = dataset = open_dataset(folder, None, purpose)
    assert dataset.classes == ("floor", "coffee table")
    assert (example.labels.tolist(), example.frame.up) == ([0, 1, 255, 255], "z")
    np.testing.assert_array_equal(example.frame.colors, COLORS)


def test_a_y_up_dataset_is_recognised_as_a_whole(folder):
    room = room_points() @ TO_Z_UP["y"]
    write_ply(folder / "train/room.ply", room, label=np.zeros(len(room), np.uint8))
    write_labelled(folder / "test/unclear.ply")
    assert [example.frame.up for example in open_dataset(folder, None, "test")] == ["y"]


@pytest.mark.parametrize("label", [2, -2, 256])
def test_a_label_outside_the_classes(folder, label):
    write_labelled(folder / "odd.ply", (0, 1, label, 0))
    with pytest.raises(InputError, match=rf"odd\.ply.*label {label},"):
        list(open_dataset(folder, None, "train"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a\n\nb", "line 2 is empty"), ("a\na", "line 2 repeats"), ("a\n" * 256, "256 classes")],
    ids=["gap", "twice", "many"],
)
def test_bad_class_lists(folder, text, cause):
    (folder / "classes.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_dataset(folder, None, "train")


def test_another_folder_is_not_a_dataset(tmp_path):
    with pytest.raises(InputError, match="not a dataset"):
        open_dataset(tmp_path, None, "train")


def test_s3dis_folds(tmp_path):
    for area in range(1, 7):
        (room := tmp_path / f"Area_{area}/hallway_6/Annotations").mkdir(parents=True)
        (room / "ceiling_1.txt").write_bytes(b"%d 0 3 185\x00187 7\n0 1 3 1.0\x100 2 3\n" % area)
        (room / "stairs_1.txt").write_bytes(b"0 0 1 4 5 6\n")

    def areas(*case):
        return [example.frame.points[0, 0] for example in open_dataset(tmp_path, *case)]

    assert areas(None, "test") == [5]
    assert areas(None, "train") == [1, 2, 3, 4, 6]
    assert areas("area1+area2", "train") == [3, 4, 5, 6]
    (example,) = dataset = open_dataset(tmp_path, "area6", "test")
    assert [dataset.classes[label] for label in example.labels] == ["ceiling", "ceiling", "clutter"]
    assert example.frame.colors.tolist() == [[185, 187, 7], [1, 2, 3], [4, 5, 6]]


def test_scannet(tmp_path):
    for scene in ("scene0000_00", "scene0001_00", "scene0002_01"):
        stem = tmp_path / "scans" / scene / f"{scene}_vh_clean_2"
        write_ply(stem.with_suffix(".ply"), POINTS, COLORS, faces=[(0, 1, 2)])
        write_ply(
            stem.with_suffix(".labels.ply"), POINTS, ~COLORS, label=np.uint16([0, 39, 13, 14])
        )
    (tmp_path / "scannetv2_train.txt").write_text("scene0000_00\nscene0001_00\n")
    (tmp_path / "scannetv2_val.txt").write_text("scene0002_01\n")
    assert len(open_dataset(tmp_path, None, "train")) == 2
    (example,) = dataset = open_dataset(tmp_path, None, "test")
    assert example.labels.tolist() == [255, 19, 255, 12]
    assert (dataset.classes[19], dataset.classes[12]) == ("otherfurniture", "desk")
    np.testing.assert_array_equal(example.frame.colors, COLORS)


def test_nyuv2s_fine_labels_count_only_inside_their_parents(tmp_path):
    lens = {"width": 5, "height": 1, "fx": 5, "fy": 5, "cx": 2, "cy": 0}
    write(tmp_path, "meta.json", json.dumps({**lens, "classes40": ["void", *NYU40]}))
    write(tmp_path, "frames.csv", "id,split,down_x,down_y,down_z\n7,test,0,1,0")
    write(tmp_path, "depth/7.png", np.full((1, 5), 1000, np.uint16))
    write(tmp_path, "color/7.jpg", np.zeros((1, 5, 3), np.uint8))
    write(tmp_path, "label/7.png", np.uint8([[39, 40, 1, 0, 39]]))
    (example,) = dataset = open_dataset(tmp_path, None, "test")
    assert (dataset.classes, example.labels.tolist()) == (NYU40, [[38, 39, 0, 255, 38]])

    write(tmp_path, "fine/classes.json", '["", "garbage bin", "plant"]')
    write(tmp_path, "fine/7.png", np.uint8([[1, 2, 2, 2, 0]]))
    (example,) = dataset = open_dataset(tmp_path, None, "test")
    assert (dataset.classes, example.labels.tolist()) == (NYU50, [[49, 47, 0, 255, 38]])

    write(tmp_path, "fine/classes.json", '["", "piano"]')
    with pytest.raises(InputError, match="unknown class 'piano'"):
        open_dataset(tmp_path, None, "test")


def test_arkitscenes_boxes_have_their_axes_in_rows(tmp_path):
    arkitscenes(tmp_path / "4101/4101_frames")
    axes = [0.6, 0.8, 0, -0.8, 0.6, 0, 0, 0, 1]
    box = {"centroid": [1, 1, 0], "axesLengths": [4, 1, 1], "normalizedAxes": axes}
    entries = [{"label": "sofa", "segments": {"obbAligned": box}}]
    write(tmp_path, "4101/4101_3dod_annotation.json", json.dumps({"data": entries}))
    for folder in tmp_path, tmp_path / "4101":
        (found,) = annotated_recordings(folder)
        assert (found.recording.length, found.boxes[0].kind) == (3, "sofa")
        inside = found.boxes[0].contains(np.array([[1.9, 2.2, 0], [1.9, -0.2, 0], [1, 1, 0.6]]))
        assert inside.tolist() == [True, False, False]
    write(tmp_path, "4101/4101_3dod_annotation.json", "{}")
    with pytest.raises(InputError, match=r"annotation\.json: it lacks 'data'"):
        annotated_recordings(tmp_path)
