"""An image as the encoder's grid of patches, and the way back from the grid to the points."""

import numpy as np
from PIL import Image

from roomsense.frames.view import View
from roomsense.geometry.jit import kernel
from roomsense.geometry.voxels import IndexLevel
from roomsense.support.arrays import Array, Bytes, Floats, Indices

PATCH = 14
IMAGE_FEATURES = 64  # The image head reduces each patch's features to this many.
# The two image sizes, counted in patches. At 4:3 they are 448 x 336 and 224 x 168 pixels.
LARGE, SMALL = 768, 192


def upright(view: View) -> tuple[int, Array]:
    """How many quarter turns to the left make the image upright, and its projection after them."""
    # Which way a point in the middle of the image moves across it when the point rises.
    rows = view.projection[:2, :3] - view.projection[2, :3] / 2
    rightward, downward = rows[:, 2] / np.linalg.norm(rows, axis=1)
    turns = int(np.argmax([-downward, rightward, downward, -rightward]))
    quarter_turn = np.array([[0, 1, 0], [-1, 0, 1], [0, 0, 1]])
    return turns, np.linalg.matrix_power(quarter_turn, turns) @ view.projection


def upright_view(view: View, patches: int) -> tuple[Bytes, View]:
    """The image upright and in whole patches, and the view that goes with it."""
    turns, projection = upright(view)
    image = Image.fromarray(view.pixels(int(PATCH * (0.75 * patches) ** 0.5 * 0.9)))
    pixels = np.rot90(resize_to_patches(image, patches), turns)
    return pixels, View(pixels, projection)


def resize_to_patches(image: Image.Image, patches: int) -> Bytes:
    aspect = np.clip(image.width / image.height, 0.25, 4)
    size = [PATCH * round((patches * ratio) ** 0.5) for ratio in (aspect, 1 / aspect)]
    return np.asarray(image.resize((size[0], size[1]), Image.Resampling.BICUBIC))


def split_patches(pixels: Bytes) -> Floats:
    """Rows x columns x each patch's pixels."""
    rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
    patches = pixels.reshape(rows, PATCH, columns, 3 * PATCH).swapaxes(1, 2)
    return patches.reshape(rows, columns, -1).astype(np.float32)


def cubic_weights(old: int, new: int) -> Array:
    """New x old weights of bicubic resizing as DINOv2 does it for positions (a = -0.75)."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    gap = np.abs(taps - centres[:, None])
    near, far = (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (((gap - 5) * gap + 8) * gap - 4)
    one_hot = np.eye(old)[np.clip(taps, 0, old - 1).astype(int)]
    return np.einsum("nt,nto->no", np.where(gap <= 1, near, far), one_hot)


def delegates(levels: list[IndexLevel]) -> dict[str, Array]:
    """Each cell of levels 2 and 3 takes the image features of one voxel in it. These say which."""
    first, second, third = (_first_child(level.children, len(level.slots)) for level in levels[:3])
    return {"delegates2": first[second], "delegates3": first[second[third]]}


def _first_child(children: Indices, missing: int) -> Indices:
    """The first by its place in the parent, as the cells' numbers depend on the points' order."""
    return np.asarray(children[np.arange(len(children)), (children != missing).argmax(axis=1)])


@kernel
def bilinear_taps(spots: Floats, rows: int, columns: int) -> tuple[Indices, Floats]:
    """The four patches around each spot and their weights, which are zero outside the image."""
    taps, weights = np.zeros((len(spots), 4), np.int32), np.zeros((len(spots), 4), np.float32)
    for i in range(len(spots)):
        if spots[i, 0] < 0:
            continue
        x, y = max(spots[i, 0] * columns - 0.5, 0), max(spots[i, 1] * rows - 0.5, 0)
        for k in range(4):
            column, row = int(x) + (k & 1), int(y) + (k >> 1)
            taps[i, k] = min(row, rows - 1) * columns + min(column, columns - 1)
            weights[i, k] = (1 - abs(x - column)) * (1 - abs(y - row))
    return taps, weights


@kernel
def blend(table: Floats, taps: Indices, weights: Floats) -> Floats:
    """For each spot, the weighted sum of its four patches' rows in `table`."""
    blended = np.empty((len(taps), table.shape[1]), np.float32)
    for i in range(len(taps)):
        a, b, c, d = (
            np.uint32(taps[i, 0]),
            np.uint32(taps[i, 1]),
            np.uint32(taps[i, 2]),
            np.uint32(taps[i, 3]),
        )
        p, q, r, s = weights[i, 0], weights[i, 1], weights[i, 2], weights[i, 3]
        for f in range(table.shape[1]):
            blended[i, f] = p * table[a, f] + q * table[b, f] + r * table[c, f] + s * table[d, f]
    return blended
