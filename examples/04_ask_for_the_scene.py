"""Show a server a table, and ask where it is: python 04_ask_for_the_scene.py [URL]"""

import sys

import numpy as np

import roomsense

# A camera 2 m up looks straight down on a floor, and on a table top that is 0.75 m high.
pose = [[1, 0, 0, 0], [0, 0, 1, 2], [0, -1, 0, 0], [0, 0, 0, 1]]
camera = roomsense.Camera(width=256, height=192, fx=130, fy=130, cx=127.5, cy=95.5, pose=pose)
depth = np.full((192, 256), 2000, np.uint16)
depth[54:138, 66:190] = 1250

with roomsense.Client(*sys.argv[1:]) as client:
    for _ in range(2):
        print("Answered by", client.label(roomsense.Frame(depth=depth, camera=camera)).source)
    scene = client.scene()

for surface in scene["surfaces"]:
    print(f"{surface['kind']}: {surface['area']:.1f} m2 at {surface['polygon'][0][1]:.2f} m")
for box in scene["objects"]:
    print(f"{box['name']}: centre {np.round(box['center'], 2)}, size {np.round(box['size'], 2)}")
