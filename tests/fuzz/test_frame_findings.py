"""Messages with which the fuzzer once got past the frame's checks."""

import msgpack
import pytest
from fuzz_frames import prepare

from roomsense.errors import InputError


@pytest.mark.xfail(reason="Camera has no upper bound on the focal length", strict=False)
def test_a_focal_length_that_overflows_float32():
    seeds, use = prepare(None)
    message = next(m for m in map(msgpack.unpackb, seeds) if "image" in m)
    message["camera"]["fx"] = 1e300
    with pytest.raises(InputError, match=r"camera\.fx"):
        use(msgpack.packb(message))
