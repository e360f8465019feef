import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

EXAMPLES = Path(__file__).parent.parent / "examples"

# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of WMT data that `VECMETRIC_DATA` names."""
    folder = os.environ.get("VECMETRIC_DATA")
    if not folder:
        pytest.skip("set VECMETRIC_DATA to a folder of WMT data")
    return Path(folder)


@pytest.fixture(scope="session")
def sample():
    """The sample files in `examples/data`."""

    def lines(name):
        return (EXAMPLES / "data" / name).read_text(encoding="utf-8").splitlines()

    return SimpleNamespace(
        folder=EXAMPLES / "data",
        hypotheses=lines("system-a.en"),
        worse=lines("system-b.en"),
        references=lines("ref.en"),
        sources=lines("src.de"),
    )
