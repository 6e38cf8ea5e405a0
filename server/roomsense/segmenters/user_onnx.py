"""A user's own ONNX network, fed as its manifest says."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from roomsense.frames.cloud import Cloud
from roomsense.geometry.rotations import TO_Z_UP
from roomsense.geometry.simplify import point_hashes
from roomsense.segmenters.base import Segmenter, softmax
from roomsense.segmenters.gsip.attributes import covariance_features
from roomsense.segmenters.manifest import MANIFEST, Channels, Layout, OnnxManifest
from roomsense.segmenters.runtime import Graph
from roomsense.support.arrays import Array, Floats
from roomsense.support.errors import ModelError

_WIDTHS = {"height": 1, "one": 1}  # The other features have three channels.
_DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}


class OnnxSegmenter(Segmenter):
    def __init__(self, name: str, folder: Path, manifest: OnnxManifest, provider: str) -> None:
        super().__init__(name, manifest.cell)
        self._manifest, self._graph = manifest, Graph(folder / manifest.file, provider)
        self._output = manifest.output.name or next(iter(self._graph.outputs))
        self._output_layout = manifest.output.layout or manifest.layout
        self._features = {part.feature for parts in manifest.inputs.values() for part in parts}
        self._axes = TO_Z_UP[manifest.up]
        self._is_up = self._axes[2] == 1
        self._batch = 1
        try:
            self._check_inputs()
            self._check_output()
            # Shapes that the graph leaves open only show when it runs.
            rng = np.random.default_rng(0)
            self.segment(Cloud(rng.random((256, 3), np.float32), np.full((256, 4), 255, np.uint8)))
        except ModelError as error:
            raise ModelError(f"{folder / MANIFEST} does not match the graph: {error}") from error

    def segment(self, cloud: Cloud, cell: float | None = None) -> Floats:
        columns = self._room_columns(cloud)
        scores = np.empty((len(cloud), len(self._manifest.classes)), np.float32)
        groups = list(self._groups(columns["xyz"]))
        for start in range(0, len(groups), self._batch):
            batch = groups[start : start + self._batch]
            padded = batch + batch[-1:] * (self._batch - len(batch))
            for (indices, _), rows in zip(batch, self._run(columns, padded), strict=False):
                scores[indices] = rows
        if not np.isfinite(scores.max(axis=1)).all():
            raise ModelError(f"the output {self._output!r} holds NaN or infinity")
        return softmax(scores) if self._manifest.output.values == "logits" else scores

    def _room_columns(self, cloud: Cloud) -> dict[str, Array]:
        """The features that do not depend on the block, in the network's own axes."""
        points = (cloud.points @ self._axes).astype(np.float32)
        xyz = points - points.min(axis=0)
        columns = {
            "xyz": xyz,
            "xyz_normalized": xyz / np.maximum(xyz.max(axis=0), 1e-6),
            "height": xyz[:, self._is_up],
            "one": np.ones((len(xyz), 1), np.float32),
        }
        if "rgb" in self._features:
            self._require_colors(cloud)
            columns["rgb"] = cloud.unit_colors()[:, :3]
        if "normal" in self._features:
            columns["normal"] = covariance_features(cloud, self.cell)[:, :3] @ self._axes
        return columns

    def _groups(self, xyz: Floats) -> Iterator[tuple[Array, Array]]:
        """The points of each run of the network, and the spot on the ground that it centres on."""
        blocks = self._manifest.blocks
        if blocks is None:
            yield np.arange(len(xyz)), xyz.mean(axis=0) * ~self._is_up
            return
        squares = (xyz[:, ~self._is_up] // blocks.size).astype(np.int64)
        keys = squares[:, 0] << 32 | squares[:, 1]
        order = np.lexsort((point_hashes(xyz), keys))
        for column in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            centre = np.zeros(3)
            centre[~self._is_up] = (squares[column[0]] + 0.5) * blocks.size
            for part in np.array_split(column, -(-len(column) // blocks.points)):
                yield np.resize(part, blocks.points), centre

    def _run(self, columns: dict[str, Array], groups: list[tuple[Array, Array]]) -> Array:
        indices, centres = (np.stack(arrays) for arrays in zip(*groups, strict=True))
        feeds = {}
        for name, parts in self._manifest.inputs.items():
            values = [self._channels(part, columns, indices, centres) for part in parts]
            laid_out = _swap_layout(np.concatenate(values, axis=2), self._manifest.layout)
            feeds[name] = np.ascontiguousarray(laid_out, _DTYPES[self._graph.inputs[name].type])
        try:
            output = self._graph.run(self._output, feeds)
        except Exception as error:  # onnxruntime's errors share no base class.
            raise ModelError(f"the network failed on its inputs: {error}") from error
        expected = np.broadcast_to(0, (*indices.shape, len(self._manifest.classes)))
        if output.shape != (shape := _swap_layout(expected, self._output_layout).shape):
            raise ModelError(
                f"the output {self._output!r} has shape {output.shape}, but classes and "
                f"output.layout {self._output_layout} mean {shape}"
            )
        return (
            output[None]
            if self._output_layout == "NC"
            else _swap_layout(output, self._output_layout)
        )

    def _channels(
        self, part: Channels, columns: dict[str, Array], indices: Array, centres: Array
    ) -> Array:
        values = columns.get(part.feature, columns["xyz"]).take(indices, axis=0)
        if part.feature == "xyz_centered":
            values = values - centres[:, None]
        return values * np.asarray(part.scale) + np.asarray(part.offset)

    def _check_inputs(self) -> None:
        manifest = self._manifest
        if manifest.inputs.keys() != self._graph.inputs.keys():
            raise ModelError(
                f"inputs names {list(manifest.inputs)}, "
                f"but the graph takes {list(self._graph.inputs)}"
            )
        for name, parts in manifest.inputs.items():
            node = self._graph.inputs[name]
            if node.type not in _DTYPES:
                raise ModelError(f"inputs.{name} is a {node.type}; only floats can be fed")
            widths = [_WIDTHS.get(part.feature, 3) for part in parts]
            for part, width in zip(parts, widths, strict=True):
                if not {np.size(part.scale), np.size(part.offset)} <= {1, width}:
                    raise ModelError(
                        f"inputs.{name}: scale and offset of {part.feature} "
                        f"need 1 or {width} numbers"
                    )
            sizes = _fixed_sizes(name, node.shape, manifest.layout)
            if sizes.get("C", sum(widths)) != sum(widths):
                raise ModelError(
                    f"inputs.{name} lists {sum(widths)} channels, but with layout "
                    f"{manifest.layout} the graph's shape {node.shape} takes {sizes['C']}"
                )
            if "N" in sizes and sizes["N"] != (manifest.blocks and manifest.blocks.points):
                raise ModelError(
                    f"inputs.{name} takes exactly {sizes['N']} points: set blocks.points to that, "
                    "or export the network with a dynamic axis"
                )
            self._batch = sizes.get("B", self._batch)

    def _check_output(self) -> None:
        if self._output not in self._graph.outputs:
            raise ModelError(
                f"output.name is {self._output!r}, but the graph gives {list(self._graph.outputs)}"
            )


def _fixed_sizes(name: str, shape: list[Any], layout: Layout) -> dict[str, int]:
    if len(shape) != len(layout):
        raise ModelError(f"inputs.{name} has shape {shape}, which is not layout {layout}")
    return {axis: size for axis, size in zip(layout, shape, strict=True) if isinstance(size, int)}


def _swap_layout(values: Array, layout: Layout) -> Array:
    """An array of batch x points x channels, rearranged as `layout`."""
    return values[0] if layout == "NC" else values.transpose(0, 2, 1) if layout == "BCN" else values
