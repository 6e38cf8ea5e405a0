"""Stream depth to a running server: python 02_stream_depth.py [URL]"""

import sys

import numpy as np

import roomsense

# A camera 1.4 m above a bare floor, looking straight down, in a world with y up.
pose = [[1, 0, 0, 0], [0, 0, 1, 1.4], [0, -1, 0, 0], [0, 0, 0, 1]]
camera = roomsense.Camera(width=256, height=192, fx=200, fy=200, cx=127.5, cy=95.5, pose=pose)
depth = np.full((192, 256), 1400, np.uint16)

with roomsense.Client(*sys.argv[1:], labels="arkit") as client:
    result = client.label(roomsense.Frame(depth=depth, camera=camera))

print("The middle pixel is", result.classes[result.labels[96, 128]])
print(result.timing)
