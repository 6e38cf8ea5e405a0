import os
from pathlib import Path

import numpy as np
import pytest

from roomsense.client.local_server import local_server
from roomsense.segmenters.vision.encoder import cache_folder, is_cached
from roomsense.segmenters.vision.encoder_specs import BASE_ENCODER, SMALL_ENCODER
from roomsense.synthetic.phone import walk
from roomsense.synthetic.room import generate_room
from roomsense.synthetic.scanner import scan

# Tests download nothing; those of the vision model need `roomsense pull` beforehand.
os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_rooms(tmp_path_factory):
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("share"))


@pytest.fixture(scope="session", autouse=True)
def users_cache(tmp_path_factory):
    """Tests get only the small encoder, so that `auto` is the same whatever else was pulled."""
    small, own = cache_folder(SMALL_ENCODER), tmp_path_factory.mktemp("cache")
    if small.exists():
        (own / small.name).symlink_to(small)
    os.environ["ROOMSENSE_CACHE"] = str(own)
    return small.parent


@pytest.fixture
def base_encoder(users_cache, monkeypatch):
    monkeypatch.setenv("ROOMSENSE_CACHE", str(users_cache))
    if not is_cached(BASE_ENCODER):
        pytest.skip("the base encoder is not cached: run `roomsense pull vision-large`")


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
