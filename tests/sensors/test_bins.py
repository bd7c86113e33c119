import jax
import numpy as np
import pytest

from swarmsim.sensors.bins import bearing_bin

EIGHTHS = np.array([(-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1)])


@pytest.mark.parametrize("rays", [1, 2, 3, 8, 12, 33, 35, 360, 4095])
def test_bins_agree_with_atan2_and_are_exact_on_axes_and_diagonals(rays):
    random = np.random.default_rng(rays)
    bins, lengths = random.integers(rays, size=800), 10 ** random.uniform(-6, 6, (800, 1))
    angles = (bins + random.uniform(0.01, 0.99, 800)) * 2 * np.pi / rays - np.pi
    inside = lengths * np.stack([np.cos(angles), np.sin(angles)], 1)
    offsets = np.concatenate([inside, lengths * np.tile(EIGHTHS, (100, 1)), [(0, 0)]])
    expected = [*bins, *np.tile(np.arange(8) * rays // 8, 100), rays // 2]
    found = jax.jit(bearing_bin, static_argnums=2)(*offsets.T.astype("float32"), rays)
    np.testing.assert_array_equal(found, expected)
