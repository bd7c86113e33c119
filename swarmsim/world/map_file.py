"""A fixed map, from a drawing, a MovingAI file, a ROS map or an image."""

from pathlib import Path
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from swarmsim.base import checks
from swarmsim.base.parts import switch
from swarmsim.world import map_image, map_text
from swarmsim.world.terrain import Terrain


def _as_walls(cells: Any) -> Bool[np.ndarray, "H W"] | Array:
    if isinstance(cells, MapFile):
        return cells.cells
    if isinstance(cells, str):
        return map_text.parse(cells)
    if isinstance(cells, list | tuple) and all(isinstance(row, str) for row in cells):
        return map_text.parse("\n".join(cells))
    if checks.is_traced(cells):
        return jnp.asarray(cells, bool)
    wanted = "a map's cells must be equal rows of True (wall) and False, or of '#' and '.'"
    try:
        array = np.array(cells)
    except ValueError as error:
        raise ValueError(f"{wanted}; got rows of different lengths") from error
    if array.ndim != 2 or not array.size or not ((array == 0) | (array == 1)).all():
        raise ValueError(f"{wanted}; to read a file, use MapFile.load(path)")
    return array.astype(bool)


def _as_size(size: Any) -> float | None:
    return None if size is None else float(checks.number("a map's cell_size", size, above=0))


def _as_origin(origin: Any) -> tuple[float, float]:
    point = checks.numbers("a map's origin", origin)
    if point.shape != (2,):
        raise ValueError(f"a map's origin must be (x, y), got {origin!r}")
    return float(point[0]), float(point[1])


class MapFile(Terrain):
    """The same walls in each episode."""

    cells: Bool[np.ndarray, "H W"] | Array = eqx.field(converter=_as_walls)
    """True at each wall, with row 0 in the north. Text, or rows of text, will do."""
    cell_size: float | None = eqx.field(default=None, converter=_as_size, static=True)
    """The side of a cell in length units, if the map knows it."""
    origin: tuple[float, float] = eqx.field(default=(0, 0), converter=_as_origin, static=True)
    """The (x, y) of its south-west corner."""
    pixels: bool = switch("pixels", False)
    """Whether the cells are those of a bare image, which no default size would suit."""

    @classmethod
    def of(cls, source: Any) -> MapFile:
        """From anything that a `map` setting takes: a path, text, rows or a `MapFile`."""
        if isinstance(source, MapFile):
            return source
        return cls.load(source) if map_text.is_path(source) else cls(source)

    @classmethod
    def from_string(cls, text: str) -> Self:
        """From a drawing in `#` and `.`, or from the MovingAI format."""
        return cls(map_text.parse(text))

    @classmethod
    def load(cls, path: map_text.FilePath) -> Self:
        """From a ROS map's .yaml, an image, or any other file as text."""
        path = Path(path).expanduser()
        if path.suffix.lower() in map_image.YAML_SUFFIXES:
            return cls(*map_image.read_ros(path))
        if path.suffix.lower() in map_image.IMAGE_SUFFIXES:
            return cls(map_image.read_image(path, map_image.Shading()), pixels=True)
        return cls(map_text.parse(map_text.read_text(path), str(path)))

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.cells.shape[0], self.cells.shape[1]

    @property
    def rows(self) -> list[str]:
        """The drawing, from the north."""
        symbols = np.where(self.cells, *np.frombuffer(b"#.", np.uint8))
        return [row.tobytes().decode() for row in symbols]

    def arguments(self) -> dict[str, Any]:
        given = {"cell_size": self.cell_size, "pixels": self.pixels}
        placed = {"origin": self.origin} if any(self.origin) else {}
        return {"cells": self.rows, **{name: v for name, v in given.items() if v}, **placed}

    def walls(self, key: PRNGKeyArray, h: int, w: int) -> Bool[Array, "H W"]:
        self._check_size(h, w)
        return jnp.asarray(self.cells)

    def count(self, h: int, w: int) -> int:
        self._check_size(h, w)
        return int(self.cells.sum())

    def may_block(self, cells: Int[np.ndarray, "n 2"], h: int, w: int) -> Bool[np.ndarray, " n"]:
        return np.asarray(self.cells)[cells[:, 0], cells[:, 1]]

    def _check_size(self, h: int, w: int) -> None:
        if self.shape != (h, w):
            rows, cols = self.shape
            raise ValueError(
                f"the map is {rows}×{cols} but the grid is {h}×{w}; "
                f"use grid_h={rows}, grid_w={cols}"
            )


def embed_map(source: Any) -> list[str] | MapFile | None:
    """A `map` setting as a spec holds it: the rows, or the `MapFile` if it knows more than them."""
    if source is None:
        return None
    found = MapFile.of(source)
    return found if found.cell_size or found.pixels or any(found.origin) else found.rows
