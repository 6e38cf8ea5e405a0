"""The fixed numbers of protocol 1. docs/protocol.md explains them."""

from roomsense.frames.anchor import MAX_ANCHOR_BYTES, MAX_ANCHORS
from roomsense.frames.frame import MAX_IMAGE_PIXELS, MAX_REACH
from roomsense.frames.packed import MAX_FRAME_POINTS
from roomsense.support.packing import MAX_ITEMS, MAX_NESTING

VERSION = 1
STREAM_PATH = "/v1/stream"
WINDOW = 2  # One frame being labelled, and one that waits.
MOST_WINDOW = 12  # On a long link, the others are on their way.
MAX_MESSAGE_BYTES = 32 << 20
MAX_UPLOAD_BYTES = 512 << 20
MAX_UPLOAD_POINTS = 30_000_000
MAX_HELLO_BYTES = 1 << 20
HELLO_SECONDS, RESUME_SECONDS = 10, 30
LIMITS: dict[str, float] = {
    "message_bytes": MAX_MESSAGE_BYTES,
    "points": MAX_FRAME_POINTS,
    "image_pixels": MAX_IMAGE_PIXELS,
    "upload_bytes": MAX_UPLOAD_BYTES,
    "upload_points": MAX_UPLOAD_POINTS,
    "items": MAX_ITEMS,
    "nesting": MAX_NESTING,
    "extent_metres": MAX_REACH,
    "anchors": MAX_ANCHORS,
    "anchor_bytes": MAX_ANCHOR_BYTES,
    "hello_bytes": MAX_HELLO_BYTES,
    "hello_seconds": HELLO_SECONDS,
    "resume_seconds": RESUME_SECONDS,
}
