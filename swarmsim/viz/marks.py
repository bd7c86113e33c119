"""A mission's annotations, checked, gathered by tag, and in units of length."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from swarmsim.missions import Circle, Line, Marker, Path, Point, Region
from swarmsim.world.lattice import Lattice

BREAK = np.full((1, 2), np.nan)


class Marks(NamedTuple):
    regions: dict[str, Bool[np.ndarray, "H W"]]
    paths: dict[str, Float[np.ndarray, "n 2"]]
    """A line breaks at a NaN."""
    points: dict[str, Float[np.ndarray, "n 2"]]
    circles: dict[str, Float[np.ndarray, "n 3"]]
    """Centres and radii."""

    @classmethod
    def of(cls, annotations: tuple, lattice: Lattice | None) -> Marks:
        marks = cls({}, {}, {}, {})
        for note in annotations:
            match note:
                case Point() | Path() | Region() if lattice is None:
                    raise ValueError(
                        f"a {type(note).__name__} marks cells, and this world has none; "
                        "use Marker, Line and Circle, or discretize(env)"
                    )
                case Region(tag=tag):
                    marks.regions[tag] = _mask(note, lattice) | marks.regions.get(tag, False)
                case Path(tag=tag):
                    _add(marks.paths, tag, _centers(note.cells, tag, lattice), BREAK)
                case Line(tag=tag):
                    _add(marks.paths, tag, _pairs(note.points, tag, "(x, y)"), BREAK)
                case Point(tag=tag):
                    _add(marks.points, tag, _finite(_centers(note.pos, tag, lattice)))
                case Marker(tag=tag):
                    _add(marks.points, tag, _finite(_pairs(note.center, tag, "(x, y)")))
                case Circle(tag=tag):
                    _add(marks.circles, tag, _circles(note))
                case _:
                    raise ValueError(
                        "an annotation is a Marker, a Line, a Circle, a Point, a Path or a Region, "
                        f"got {note!r}"
                    )
        return marks


def _add(by_tag: dict[str, np.ndarray], tag: str, *rows: np.ndarray) -> None:
    by_tag[tag] = np.concatenate([by_tag[tag], *rows] if tag in by_tag else rows)


def _finite(rows: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "m k"]:
    return rows[np.isfinite(rows).all(1)]


def _pairs(places: Any, tag: str, kind: str) -> Float[np.ndarray, "n 2"]:
    if np.shape(places)[-1:] != (2,):
        raise ValueError(f"annotation {tag!r} needs {kind} pairs, got shape {np.shape(places)}")
    return np.asarray(places, float).reshape(-1, 2)


def _centers(cells: Any, tag: str, lattice: Any) -> Float[np.ndarray, "n 2"]:
    """`lattice.centers` in NumPy, which is far quicker here, and NaN off the grid."""
    cells = _pairs(cells, tag, "(row, col)")
    on_grid = ((cells >= 0) & (cells < lattice.shape)).all(1, keepdims=True)
    offsets = (cells[:, ::-1] + 0.5) * (1, -1) * float(lattice.cell_size)
    return np.where(on_grid, offsets + np.array([lattice.west, lattice.north]), np.nan)


def _mask(region: Region, lattice: Any) -> Bool[np.ndarray, "H W"]:
    if np.shape(region.mask) != lattice.shape:
        raise ValueError(
            f"the mask of Region {region.tag!r} must have the grid's shape "
            f"{lattice.shape}, got {np.shape(region.mask)}"
        )
    return np.asarray(region.mask, bool)


def _circles(circle: Circle) -> Float[np.ndarray, "n 3"]:
    center, shape = _pairs(circle.center, circle.tag, "(x, y)"), np.shape(circle.center)[:-1]
    if np.shape(circle.radius) not in ((), shape):
        raise ValueError(
            f"Circle {circle.tag!r} needs one radius, or one for each of its centres, {shape}; "
            f"got shape {np.shape(circle.radius)}"
        )
    rows = _finite(np.column_stack([center, np.broadcast_to(circle.radius, shape).ravel()]))
    return rows[rows[:, 2] > 0]
