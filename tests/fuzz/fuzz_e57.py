"""E57. An input lacks the pages' checksums, since they would stop nearly every mutation."""

import numpy as np
from fuzz_scans import read_as_upload
from test_declared import write_e57

PAGE = 1020  # bytes, and then 4 of checksum
TABLE = np.arange(256, dtype=np.uint32)
for _ in range(8):
    TABLE = TABLE >> 1 ^ (TABLE & 1) * 0x82F63B78
TABLE = TABLE.tolist()


def crc32c(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc = crc >> 8 ^ TABLE[crc & 255 ^ byte]
    return (crc ^ 0xFFFFFFFF).to_bytes(4)


def prepare(folder):
    whole = write_e57(folder / "seed.e57", 2).read_bytes()
    seed = b"".join(whole[start : start + PAGE] for start in range(0, len(whole), PAGE + 4))

    def use(data):
        data = b"ASTM-E57" + data[8:]
        pages = [data[start : start + PAGE].ljust(PAGE) for start in range(0, len(data), PAGE)]
        read_as_upload(folder, b"".join(page + crc32c(page) for page in pages))

    return [seed], use
