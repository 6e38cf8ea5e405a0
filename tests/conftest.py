import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ROOMSENSE_DATA"):
        pytest.skip("ROOMSENSE_DATA does not name the folder of real data")
    return Path(os.environ["ROOMSENSE_DATA"])
