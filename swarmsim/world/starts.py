"""Where bodies may start on a map: where they fit, in one region, apart, and out of doorways.

Lengths are in cells, and a body starts at a cell's centre. A fixed map is graded once, in NumPy.
Walls or radii that are drawn for each episode are graded by the same code at each reset, in JAX.
"""

from enum import IntEnum
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from swarmsim.base import checks
from swarmsim.world.jitter import ROUNDING, SPACING

type Map = Any  # an array of NumPy's or of JAX's
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Grade(IntEnum):
    """How good a place a cell is to start in."""

    NO_ROOM = 0
    CUT_OFF = 1
    IN_DOORWAY = 2
    BY_DOORWAY = 3
    CLEAR = 4


def _arrays(*values: Any) -> Any:
    return jnp if checks.is_traced(*values) else np


def shifted(cells: Map, rows: Any, columns: Any, fill: Any = False) -> Map:
    """What each cell finds so many rows to its south and columns to its east."""
    xp, (h, w) = _arrays(cells, rows, columns), cells.shape
    row, column = xp.arange(h)[:, None] + rows, xp.arange(w) + columns
    on_map = ((row >= 0) & (row < h)) & ((column >= 0) & (column < w))
    return xp.where(on_map, xp.roll(cells, (-rows, -columns), (0, 1)), fill)


def clearance(wall: Bool[Map, "H W"], reach: Any) -> Float[Map, "H W"]:
    """From each cell's centre to the nearest wall or edge; at least `reach` where that is more."""
    xp, (h, w) = _arrays(wall, reach), wall.shape
    running_max: Any = np.maximum.accumulate if xp is np else lax.cummax
    row = xp.arange(h, dtype="float32")[:, None]
    up, down = (row - running_max(xp.where(side, row, -1)) for side in (wall, wall[::-1]))
    vertical2 = xp.maximum(xp.minimum(up, down[::-1]) - 0.5, 0) ** 2

    def widen(k: Any, nearest2: Map) -> Map:
        either = xp.minimum(shifted(vertical2, 0, k, 0), shifted(vertical2, 0, -k, 0))
        return xp.minimum(nearest2, either + (xp.float32(k) - 0.5) ** 2)

    last = xp.minimum(xp.ceil(reach - 0.5), (w + 1) // 2).astype("int32")
    if xp is jnp:
        return jnp.sqrt(lax.fori_loop(jnp.int32(1), last + 1, widen, vertical2))
    nearest2 = vertical2
    for k in range(1, last + 1):
        nearest2 = widen(k, nearest2)
    return np.sqrt(nearest2)


def fitting(room: Float[Map, "H W"], radius: Any) -> Bool[Map, "H W"]:
    """The cells whose clearance is enough for a body."""
    return room >= radius * (1 - ROUNDING)


def largest_region(cells: Bool[Map, "H W"]) -> Bool[Map, "H W"]:
    """The most `cells` that are joined side to side."""
    if _arrays(cells) is np:
        from scipy import ndimage  # slow to import, and only maps need it

        labels = ndimage.label(cells)[0]
        return cells & (labels == np.bincount(labels[cells], minlength=1).argmax())
    labels = _first_of_region(jnp.asarray(cells))
    return cells & (labels == jnp.bincount(labels.ravel(), length=cells.size).argmax())


def _first_of_region(cells: Bool[Array, "H W"]) -> Int[Array, "H W"]:
    """For each of `cells`, the least index in its region."""
    none = cells.size

    def spread(state: tuple[Array, Array]) -> tuple[Array, Array]:
        labels = least = state[0]
        for step in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            least = jnp.minimum(least, shifted(labels, *step, none))
        # Telling the cell that a label names, and then asking it, takes few rounds.
        named = jnp.append(labels, none).at[labels].min(jnp.where(cells, least, none))
        least = jnp.where(cells, named[named[least]], none)
        return least, (least != labels).any()

    own = jnp.where(cells, jnp.arange(none, dtype="int32").reshape(cells.shape), none)
    return lax.while_loop(lambda state: state[1], spread, (own, jnp.array(True)))[0]


def _doorways(fits: Bool[Map, "H W"], width: Any) -> tuple[Bool[Map, "H W"], Bool[Map, "H W"]]:
    """The passages that are under about three bodies wide, and those with their mouths."""

    def fits_at(bodies: int, south: int, east: int) -> Map:
        return shifted(fits, bodies * south * width, bodies * east * width)

    inside = mouths = fits & False
    for south, east in DIRECTIONS:
        near = [fits_at(side, south, east) for side in (1, -1)]
        far = [fits_at(side, south, east) for side in (2, -2)]
        narrow = ~near[0] & ~(near[1] & far[1]) | ~near[1] & ~(near[0] & far[0])
        passage = fits & narrow & fits_at(1, east, -south) & fits_at(-1, east, -south)
        inside = inside | passage
        half = width // 2
        for side in (half, -half):
            passage = passage | shifted(passage, side * south, side * east)
        for side in (width, -width):
            mouths = mouths | passage | shifted(passage, side * east, -side * south)
    return inside, mouths


def grade_cells(wall: Bool[Map, "H W"], radius: Any) -> Int[Map, "H W"]:
    """Each cell's `Grade`. No two bodies overlap on cells that have room."""
    xp, (h, w) = _arrays(wall, radius), wall.shape
    wall = xp.asarray(wall)
    room = clearance(wall, radius)
    fits = fitting(room, radius)
    region = largest_region(fits)
    spacing = xp.where(2 * radius <= 1 + ROUNDING, 1, xp.ceil(SPACING * radius))
    width = xp.minimum(spacing, h + w).astype("int32")
    inside, near = _doorways(fits, width)
    grade = fits * (1 + region * (3 - inside.astype("int8") - near))

    row, column = xp.divmod(grade.argmax(), w)
    spaced = ((xp.arange(h)[:, None] - row) % width == 0) & ((xp.arange(w) - column) % width == 0)
    return (grade * spaced).astype("int8")


def barred(grade: Int[Array, "H W"], wall: Bool[Array, "H W"], n: int) -> Bool[Array, "H W"]:
    """All but the best grades that have room for `n`. If none has, just the walls."""
    enough = [(grade >= level.value).sum() >= n for level in Grade if level > Grade.NO_ROOM]
    return wall | (grade < sum(enough, jnp.zeros((), "int8")))
