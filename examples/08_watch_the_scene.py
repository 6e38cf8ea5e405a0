"""Be told of each change to the scene: python 08_watch_the_scene.py [URL]"""

import sys

import roomsense
from roomsense.synthetic.phone import walk  # It stands in for a phone here.
from roomsense.synthetic.room import generate_room

names = {}
with roomsense.Client(*sys.argv[1:], up="z") as client:
    for view in walk(generate_room(1), 60):
        client.label(view.frame)
    while change := client.watch(timeout=1):
        for number in change["removed"]:
            print("Gone:", names.pop(number, "a surface"))
        for box in change["added"]["objects"]:
            names[box["id"]] = box["name"]
            print(f"New: {box['name']}, with confidence {box['confidence']:.2f}")
        for surface in change["added"]["surfaces"] + change["changed"]["surfaces"]:
            if free := sum(region["area"] for region in surface.get("free", [])):
                print(f"Free on {surface['kind']} {surface['id']}: {free:.1f} m2")
