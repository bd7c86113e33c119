import jax
import numpy as np
import pytest

from swarmsim.kernels.sorting import sort_cells

STRIDE = 2**16


@pytest.mark.parametrize("n", [1, 700])
def test_cells_are_sorted_however_many_digits_they_have(n):
    random, sort = np.random.default_rng(0), jax.jit(sort_cells, static_argnums=2)
    for height, width in (1, 1), (3, 2), (40, 160), (2**14, STRIDE):
        rows, columns = (random.integers(size, size=n, dtype="int32") for size in (height, width))
        keys, order = sort(rows, columns, STRIDE)
        np.testing.assert_array_equal(keys, np.sort(rows * STRIDE + columns))
        np.testing.assert_array_equal(keys, (rows * STRIDE + columns)[order])
        np.testing.assert_array_equal(np.sort(order), np.arange(n))
