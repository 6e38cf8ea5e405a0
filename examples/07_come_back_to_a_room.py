"""Leave an anchor in a room, and find it from another origin.

python 07_come_back_to_a_room.py RECORDING FOLDER
"""

import sys
from dataclasses import replace

import numpy as np

import roomsense

recording, folder = roomsense.open_recording(sys.argv[1]), sys.argv[2]
frames = [frame for _, frame in recording.frames(with_images=False)]

with roomsense.Pipeline("sparse", room="example", data_dir=folder) as today:
    for frame in frames:
        today.label(frame)
    today.anchor("start", frames[0].camera.pose, b"I was here")

# Tomorrow's session starts somewhere else, so all its poses are 3 m further along x.
shift = np.eye(4)
shift[0, 3] = 3
with roomsense.Pipeline("sparse", room="example", data_dir=folder) as tomorrow:
    for frame in frames:
        camera = replace(frame.camera, pose=shift @ frame.camera.pose)
        if (result := tomorrow.label(replace(frame, camera=camera))).located:
            break
    print("Located" if result.located else f"Not located: {result.search}")
    for anchor in tomorrow.scene()["anchors"]:
        moved = anchor["pose"][3] - frames[0].camera.pose[0, 3]
        print(f"{anchor['name']} says {anchor['data'].decode()!r}, and is {moved:.1f} m along")
