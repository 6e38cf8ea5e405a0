"""Label a NumPy array. A generated room stands in for your points."""

import numpy as np

import roomsense
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.scanner import scan

points = scan(generate_room(seed=3), np.random.default_rng(0)).frame.points

result = roomsense.label(points, up="z")

for label, count in zip(*np.unique(result.labels, return_counts=True), strict=True):
    print(f"{result.classes[label]:12} {count:7}")
