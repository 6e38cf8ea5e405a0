"""The process that decodes Draco. It imports nothing of this package, so that it starts quickly."""

import pickle
import sys
from contextlib import suppress


def main() -> None:
    import DracoPy
    import psutil

    streams, most_bytes = pickle.load(sys.stdin.buffer)
    with suppress(ImportError, ValueError):  # Only Linux is sure to keep this limit.
        import resource

        most = psutil.Process().memory_info().vms + most_bytes
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    meshes = {}
    for key, stream in streams.items():
        mesh = DracoPy.decode(stream)
        meshes[key] = mesh.faces, {each["unique_id"]: each["data"] for each in mesh.attributes}
    pickle.dump(meshes, sys.stdout.buffer)


if __name__ == "__main__":
    main()
