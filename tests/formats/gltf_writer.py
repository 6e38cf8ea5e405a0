"""Writes glTF from arrays, plain or packed, as the specification lays it out."""

import io
import json
import struct
from base64 import b64encode

import DracoPy
import meshopt
import numpy as np

_KINDS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}


class Gltf:
    def __init__(self):
        self.binary = b""
        self.layout = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}]}

    def add(self, kind, item):
        self.layout.setdefault(kind, []).append(item)
        return len(self.layout[kind]) - 1

    def span(self, content):
        start, self.binary = len(self.binary), self.binary + content + bytes(-len(content) % 4)
        return {"buffer": 0, "byteOffset": start, "byteLength": len(content)}

    def view(self, content, **more):
        return self.add("bufferViews", self.span(content) | more)

    def accessor(self, values, view=None, **more):
        """With `view` False, it has no data of its own."""
        values = values.reshape(len(values), -1)
        about = {
            "componentType": _KINDS[values.dtype.str[1:]],
            "count": len(values),
            "type": "SCALAR" if values.shape[1] == 1 else f"VEC{values.shape[1]}",
        }
        if view is not False:
            about["bufferView"] = self.view(values.tobytes()) if view is None else view
        return self.add("accessors", about | more)

    def meshopt_view(self, rows, mode):
        stride = rows.nbytes // len(rows)
        packed = self.span(meshopt.encode_gltf_buffer(rows, mode))
        packed |= {"count": len(rows), "byteStride": stride, "mode": mode}
        about = {"buffer": 1, "byteLength": rows.nbytes, "byteStride": stride}
        return self.add("bufferViews", about | {"extensions": {"EXT_meshopt_compression": packed}})

    def material(self, image, **use):
        image.save(png := io.BytesIO(), "PNG")
        source = self.add("images", {"bufferView": self.view(png.getvalue())})
        use["index"] = self.add("textures", {"source": source})
        return self.add("materials", {"pbrMetallicRoughness": {"baseColorTexture": use}})

    def show(self, primitive, **node):
        self.add("nodes", {"mesh": self.add("meshes", {"primitives": [primitive]}), **node})
        return self

    def write(self, path, beside=None):
        """A .gltf has its buffer inline, or in the file `beside`."""
        buffer = {"byteLength": len(self.binary)}
        layout = self.layout | {"buffers": [buffer]}
        if path.suffix == ".gltf":
            buffer["uri"] = (
                "data:application/octet-stream;base64," + b64encode(self.binary).decode()
            )
            if beside:
                path.with_name(beside).write_bytes(self.binary)
                buffer["uri"] = beside.replace(" ", "%20")
            path.write_text(json.dumps(layout))
            return path
        text = json.dumps(layout).encode()
        chunks = [(text + b" " * (-len(text) % 4), b"JSON"), (self.binary, b"BIN")]
        body = b"".join(struct.pack("<I4s", len(chunk), kind) + chunk for chunk, kind in chunks)
        path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body)
        return path


def plain(points, faces, uv, image):
    """In all three, v is 0 at the top of the image."""
    gltf = Gltf()
    attributes = {"POSITION": gltf.accessor(points), "TEXCOORD_0": gltf.accessor(uv)}
    indices = gltf.accessor(faces.ravel())
    return gltf.show(
        {"attributes": attributes, "indices": indices, "material": gltf.material(image)}
    )


def with_meshopt(points, faces, uv, image):
    """As gltfpack does: whole numbers, which the node and the texture's transform scale back."""
    gltf, low, size = Gltf(), points.min(axis=0), float(np.ptp(points))
    steps = np.pad(np.rint((points - low) / size * 65535), ((0, 0), (0, 1))).astype("u2")
    places = np.rint(uv * 4095).astype("u2")
    attributes = {
        "POSITION": gltf.accessor(steps[:, :3], gltf.meshopt_view(steps, "ATTRIBUTES")),
        "TEXCOORD_0": gltf.accessor(
            places, gltf.meshopt_view(places, "ATTRIBUTES"), normalized=True
        ),
    }
    indices = gltf.accessor(faces.ravel(), gltf.meshopt_view(faces.ravel(), "TRIANGLES"))
    material = gltf.material(
        image, extensions={"KHR_texture_transform": {"scale": [16.003, 16.003]}}
    )
    primitive = {"attributes": attributes, "indices": indices, "material": material}
    return gltf.show(primitive, translation=low.tolist(), scale=[size / 65535] * 3)


def with_draco(points, faces, uv, image):
    gltf, stream = (
        Gltf(),
        DracoPy.encode(points, faces, tex_coord=uv.astype(float), preserve_order=True),
    )
    ids = {each["num_components"]: each["unique_id"] for each in DracoPy.decode(stream).attributes}
    packing = {
        "bufferView": gltf.view(stream),
        "attributes": {"POSITION": ids[3], "TEXCOORD_0": ids[2]},
    }
    return gltf.show(
        {
            "attributes": {
                "POSITION": gltf.accessor(points, False),
                "TEXCOORD_0": gltf.accessor(uv, False),
            },
            "indices": gltf.accessor(faces.ravel(), False),
            "material": gltf.material(image),
            "extensions": {"KHR_draco_mesh_compression": packing},
        }
    )
