"""What can be known of a map before an episode, for bodies that move freely over it."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, Shaped

from swarmsim.base import checks
from swarmsim.base.parts import Part
from swarmsim.world.map_file import MapFile
from swarmsim.world.starts import grade_cells

BLOCK = 1.5  # in radii: no block of this side has room for a body on both sides of a wall


class Floor(Part):
    """Where bodies may start, and the blocks of cells in which paths are planned."""

    window: tuple[int, int, int, int] = eqx.field(static=True)
    """The first row and column, and the rows and columns, of all that may be free."""
    stride: int = eqx.field(default=1, static=True)
    """The side of a block, in cells."""
    grades: Int[np.ndarray, "rows columns"] | None = None
    """The window's grades, if the walls and the radius are the same in each episode."""

    @classmethod
    def of(cls, terrain: Any, shape: tuple[int, int], radius: checks.Coefficient) -> Floor:
        """For bodies whose `radius` is at most so many cells."""
        fixed = isinstance(terrain, MapFile) and not checks.is_traced(terrain)
        floor = cls(_around(~np.asarray(terrain.cells)) if fixed else (0, 0, *shape))
        if checks.is_traced(radius):
            return floor
        grades = grade_cells(floor.cropped(np.asarray(terrain.cells)), radius) if fixed else None
        return cls(floor.window, int(np.clip(BLOCK * radius + 1e-6, 1, max(shape))), grades)

    def graded(self, wall: Bool[Array, "H W"], radius: checks.Coefficient) -> Int[Array, "H W"]:
        """Each cell's grade as a place to start in."""
        grades = grade_cells(self.cropped(wall), radius) if self.grades is None else self.grades
        (top, left, rows, columns), (h, w) = self.window, wall.shape
        grades = lax.optimization_barrier(grades)  # XLA takes seconds to fold a constant map
        return jnp.pad(grades, ((top, h - top - rows), (left, w - left - columns)))

    def cropped(self, cells: Any) -> Any:
        """The window's part of a map."""
        top, left, rows, columns = self.window
        return cells[top : top + rows, left : left + columns]

    @property
    def blocks(self) -> tuple[int, int]:
        """How many rows and columns of blocks cover the window."""
        return -(-self.window[2] // self.stride), -(-self.window[3] // self.stride)

    def in_blocks(self, cells: Shaped[Array, "rows columns"]) -> Shaped[Array, "h w side side"]:
        """The window's cells by block, padded with zeros."""
        (h, w), side = self.blocks, self.stride
        padded = jnp.pad(cells, [(0, -length % side) for length in cells.shape])
        return padded.reshape(h, side, w, side).swapaxes(1, 2)

    def block_of(self, cells: Int[Array, "*n 2"]) -> Int[Array, "*n 2"]:
        """The block that holds each cell, or else the nearest."""
        blocks = (cells - np.array(self.window[:2], "int32")) // self.stride
        return blocks.clip(0, np.array(self.blocks, "int32") - 1)

    def first_cell(self, blocks: Int[Array, "*n 2"]) -> Int[Array, "*n 2"]:
        """The north-west cell of each block."""
        return blocks * self.stride + np.array(self.window[:2], "int32")


def _around(free: Bool[np.ndarray, "H W"]) -> tuple[int, int, int, int]:
    """A mapping run often leaves a small building in a large image of the unknown."""
    if not free.any():
        return 0, 0, 1, 1
    rows, columns = (np.flatnonzero(free.any(axis)).tolist() for axis in (1, 0))
    return rows[0], columns[0], rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1
