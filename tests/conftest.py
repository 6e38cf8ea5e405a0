import os
from pathlib import Path

import numpy as np
import pytest

from roomsense.client.local_server import local_server
from roomsense.segmenters.vision.encoder import is_cached
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.scanner import scan

# Tests download nothing; those of the vision model need `roomsense pull` beforehand.
os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_rooms(tmp_path_factory):
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("share"))


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ROOMSENSE_DATA"):
        pytest.skip("ROOMSENSE_DATA does not name the folder of real data")
    return Path(os.environ["ROOMSENSE_DATA"])


@pytest.fixture(scope="session")
def encoder():
    if not is_cached():
        pytest.skip("the image encoder is not cached: run `roomsense pull`")


@pytest.fixture(scope="session")
def views():
    return list(walk(generate_room(1), 6))


@pytest.fixture(scope="session")
def room():
    return scan(generate_room(2), np.random.default_rng(0))


@pytest.fixture(scope="session")
def server():
    with local_server("--model", "sparse") as running:
        yield running
