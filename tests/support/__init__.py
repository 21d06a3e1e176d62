import os
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data"


def require(found, lack):
    """Skips a test whose program is absent, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("HEEDFUL_SKIP_NOTHING") else pytest.skip)(lack)
    return found
