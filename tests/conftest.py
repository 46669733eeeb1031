import signal

import numpy as np
import pytest
import xarray as xr
from hypothesis import settings

from tests.known_chains import rotated_ar1

settings.register_profile("seeded", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def x(rng):
    """Sound draws of shape (4, 1000, 4)."""
    return rotated_ar1([0.7, 0.4, 0.1, -0.2]).sample(rng, 4, 1000)


@pytest.fixture
def clean(x):
    """The same draws, labelled."""
    return xr.Dataset(
        {"mu": (("chain", "draw"), x[..., 0]), "theta": (("chain", "draw", "school"), x[..., 1:])},
        {"chain": range(4), "draw": range(1000), "school": ["Choate", "Deerfield", "Hotchkiss"]},
    )
