"""Write a trained network as a model folder."""

import tempfile
from pathlib import Path

from roomsense.segmenters.manifest import (
    MANIFEST,
    SparseManifest,
    VisionManifest,
    read_manifest,
    write_manifest,
)
from roomsense.segmenters.models import model_folder
from roomsense.training.calibrate import best_temperature
from roomsense.training.export import export_image_head, export_network
from roomsense.training.loop import Run
from roomsense.training.network import SparseUNet
from roomsense.training.vision_network import ImageHead, VisionUNet


def write_model(
    run: Run, manifest: SparseManifest | VisionManifest, network: SparseUNet | VisionUNet,
    head: ImageHead | None = None,
) -> None:  # fmt: skip
    """The files work only together, so all are written before any replaces an earlier model's."""
    with tempfile.TemporaryDirectory(dir=run.folder) as name:
        draft = Path(name)
        if head is not None and isinstance(manifest, VisionManifest):
            export_image_head(head, draft / manifest.image_file)
        temperature = _inherited_temperature(run, manifest.kind)
        if run.held_out is not None:
            export_network(network, draft / manifest.file)
            write_manifest(draft, manifest)
            temperature = best_temperature(draft, run.held_out)
        export_network(network, draft / manifest.file, temperature)
        notes = manifest.notes | {"temperature": temperature}
        write_manifest(draft, manifest.model_copy(update={"notes": notes}))
        for file in sorted(draft.iterdir(), key=lambda file: file.name == MANIFEST):
            file.replace(run.folder / file.name)


def _inherited_temperature(run: Run, kind: str) -> float:
    """A last stage may train on the held-out split too. It keeps the calibration from before."""
    earlier = None if run.init is None else read_manifest(model_folder(run.init))
    return float(earlier.notes.get("temperature", 1)) if earlier and earlier.kind == kind else 1
