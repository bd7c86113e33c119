"""What a mission can have drawn over the world. Places are cells, (row, col)."""

import equinox as eqx
from jaxtyping import Array, Bool, Int


class Point(eqx.Module):
    """One marked cell."""

    pos: Int[Array, " 2"]
    tag: str = eqx.field(default="", static=True)


class Path(eqx.Module):
    """Cells joined in order."""

    cells: Int[Array, "K 2"]
    tag: str = eqx.field(default="", static=True)


class Region(eqx.Module):
    """A shaded set of cells."""

    mask: Bool[Array, "H W"]
    tag: str = eqx.field(default="", static=True)


Annotation = Point | Path | Region
