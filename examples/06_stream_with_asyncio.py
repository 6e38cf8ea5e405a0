"""Keep several frames under way with asyncio: python 06_stream_with_asyncio.py [URL]"""

import asyncio
import sys

import numpy as np

import roomsense


def floor_frame(x):
    """A camera 1.4 m above a bare floor, looking straight down, `x` metres along."""
    pose = [[1, 0, 0, x], [0, 0, 1, 1.4], [0, -1, 0, 0], [0, 0, 0, 1]]
    camera = roomsense.Camera(width=256, height=192, fx=200, fy=200, cx=127.5, cy=95.5, pose=pose)
    return roomsense.Frame(depth=np.full((192, 256), 1400, np.uint16), camera=camera)


async def main():
    async with roomsense.AsyncClient(*sys.argv[1:]) as client:
        # The frames go out in this order, as fast as the server takes them.
        results = await asyncio.gather(*(client.label(floor_frame(n / 20)) for n in range(10)))
        scene = await client.scene()
    for result in results:
        print(f"{result.source}: the middle pixel is {result.classes[result.labels[96, 128]]}")
    for surface in scene["surfaces"]:
        print(f"{surface['kind']}: {surface['area']:.1f} m2")


asyncio.run(main())
