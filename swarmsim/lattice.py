"""The one conversion between cells and coordinates.

A cell is (row, col) with row 0 in the north. North is +y and east is +x.
"""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from swarmsim.checks import Coefficient
from swarmsim.parts import Part


class Lattice(Part):
    """Square cells laid over the plane from the corner (west, north)."""

    shape: tuple[int, int] = eqx.field(static=True)
    cell_size: Coefficient
    west: Coefficient
    north: Coefficient

    def cells(self, points: Float[Array, "*n axes"]) -> Int[Array, "*n 2"]:
        """The cell under each point; for a point off the lattice, the nearest one."""
        offset = jnp.stack([self.north - points[..., 1], points[..., 0] - self.west], -1)
        cells = jnp.floor(offset / self.cell_size).astype(jnp.int32)
        return cells.clip(0, jnp.array(self.shape, jnp.int32) - 1)

    def centers(self, cells: Int[Array, "*n 2"]) -> Float[Array, "*n 2"]:
        """The (x, y) of each cell's centre."""
        south, east = jnp.moveaxis((cells + 0.5) * self.cell_size, -1, 0)
        return jnp.stack([self.west + east, self.north - south], -1)
