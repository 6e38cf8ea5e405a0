"""A scan, recognised and read as an upload is."""

from functools import partial

import numpy as np
import test_meshes as meshes
import trimesh
from clouds import COLORS, POINTS, write_ply
from test_declared import WKT1, WktCoordinateSystemVlr, write_las_with
from test_gltf import square
from test_hostile_files import layered_laz
from test_ply_layouts import write_packed_splat, write_splat
from test_recordings import zipped
from test_scans import WRITERS, write_pcd

from roomsense.formats.scans import read_scan, sniff_suffix

MOST_POINTS = 100_000
TEXTS = (
    meshes.OBJ,
    "2\n1 2 3 -7 10 20 30\n4 5 6 -9 200 210 220\n",
    '# title\n"X (m)";"Y";"Z";R;G;B\n1,5;2;3;1;2;3\n4;n/a;6,25;9;8;7\n',
)


def write_textured_glb(path):
    visual = trimesh.visual.TextureVisuals(uv=meshes.SQUARE[:, :2], image=meshes.TEXTURE)
    trimesh.Trimesh(meshes.SQUARE, meshes.TRIANGLES, visual=visual, process=False).export(path)


def read_as_upload(folder, data):
    (path := folder / f"upload{sniff_suffix(data[:4096])}").write_bytes(data)
    scan = read_scan(path, MOST_POINTS)
    assert len(scan.points) <= MOST_POINTS
    for part in filter(None, (scan, scan.surface)):
        assert part.points.shape == (len(part.points), 3) and part.points.dtype.kind == "f"
        if part.colors is not None:
            assert (part.colors.shape, part.colors.dtype) == (part.points.shape, np.uint8)
    if scan.faces is not None:
        assert scan.faces.shape[1] == 3 and 0 <= scan.faces.min() <= scan.faces.max() < len(
            scan.points
        )


def prepare(folder):
    faces = [(0, 1, 2), (0, 1, 2, 3)]
    writers = [
        *WRITERS.items(),
        (".laz", layered_laz),
        (".glb", write_textured_glb),
        (".glb", square("with_meshopt").write),
        (".gltf", square("with_meshopt").write),
        (".las", partial(write_las_with, record=WktCoordinateSystemVlr(WKT1), is_late=True)),
        (".ply", write_packed_splat),
        (".ply", partial(write_splat, points=POINTS, colors=COLORS, opacity=np.full(4, 0.5))),
        (".npy", lambda path: np.save(path, np.rec.fromarrays(POINTS.T, names="x,y,z"))),
        *((".pcd", partial(write_pcd, encoding=e)) for e in ("ascii", "binary")),
        *(
            (".ply", partial(write_ply, points=POINTS / 8, colors=COLORS, encoding=e, faces=faces))
            for e in ("ascii", "binary_big_endian")
        ),
    ]
    seeds = [text.encode() for text in TEXTS]
    for suffix, write in writers:
        write(path := folder / f"seed{suffix}")
        seeds.append(path.read_bytes())
    meshes.TEXTURE.save(folder / "a.png")
    meshes.write_obj(folder)
    (mesh := folder / "mesh").mkdir()
    meshes.TEXTURE.save(mesh / "a.png")
    seeds.append(zipped(meshes.write_obj(mesh).parent).read_bytes())
    # A GLB's layout alone: in a whole file, most mutations would only break the chunks' lengths.
    glb = meshes.write_glb(folder / "seed.glb").read_bytes()
    seeds.append(glb[20:2020].strip())

    def use(data):
        if data.startswith(b"{") and b"base64" not in data:
            data = glb[:20] + data[:2000].ljust(2000) + glb[2020:]
        read_as_upload(folder, data)

    return seeds, use
