import numpy as np
import pytest

from psd_perception.geometry.median import median


@pytest.mark.parametrize("shape", [(1,), (2,), (7,), (4, 5)])
def test_it_is_numpys(shape):
    values = np.random.default_rng(0).normal(size=shape)
    assert median(values) == pytest.approx(np.median(values))
