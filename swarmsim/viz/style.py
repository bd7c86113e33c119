"""What every picture has in common: colours, markers and a signature."""

import functools
import itertools
import mmap
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.colors import to_hex, to_rgb

SIGNATURE = "Drawn by swarmsim"  # stored in each file, so that `swarmsim run` knows its own
SIGNED_WITHIN = 2**20  # bytes of either end of the file

PAPER, INK, FAINT = "#ffffff", "#232a35", "#cfd5dd"
FLOOR, WALL, COVERED_CELL = "#f3f4f6", "#3c4554", "#c4e8cf"
FREE, COVERED = "#f08c00", "#2fd06f"
PEER_RETURN, LINK = "#8a4fd3", "#5b6b85"
OBJECT, FAILED = "#c9a26b", "#b9bfc9"

HUES = {
    "blue": "#2563c9",
    "red": "#d9383a",
    "purple": "#8a4fd3",
    "teal": "#0f9aa5",
    "orange": "#ee7d11",
    "pink": "#e255a7",
    "green": "#2b9348",
    "brown": "#8d5a34",
    "yellow": "#e3b505",
    "grey": "#6f7886",
}
GROUP_COLORS = tuple(HUES.values())
TAG_COLORS = tuple(
    HUES[name] for name in ("orange", "green", "pink", "teal", "brown", "yellow", "purple", "grey")
)
# Each with the scale at which it looks as large as the others. Seven markers and eight colours
# make 56 pairs before one repeats.
TAG_MARKERS = {"D": 0.8, "*": 1.45, "^": 1.1, "P": 1.1, "v": 1.1, "X": 1.1, "p": 1.1}
REGION_OPACITY, CIRCLE_OPACITY = 0.5, 0.15


def house_style() -> AbstractContextManager[None]:
    """Ignore the user's matplotlib settings, and take dollar signs as text."""
    return matplotlib.style.context(["default", {"text.parse_math": False, "text.color": INK}])


def is_signed(path: Path) -> bool:
    """Whether this is a picture, film, table or recording that swarmsim wrote."""
    if not (path.is_file() and path.stat().st_size):
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        mark = SIGNATURE.encode()
        return mark in contents[:SIGNED_WITHIN] or mark in contents[-SIGNED_WITHIN:]


def check_replaceable(path: Path) -> None:
    """Refuse to write over a file that swarmsim did not make."""
    if path.exists() and not is_signed(path):
        raise ValueError(f"{path} exists and swarmsim did not draw it; move it, or change --out")


def group_color(group: int) -> str:
    return GROUP_COLORS[group % len(GROUP_COLORS)]


@functools.cache
def darker(color: str) -> str:
    """The outline of a body of this colour."""
    return to_hex(tuple(0.6 * np.array(to_rgb(color))))


def tint(color: str) -> str:
    """How a region of this colour looks on the bare floor."""
    weights = (REGION_OPACITY, 1 - REGION_OPACITY)
    red, green, blue = np.average([to_rgb(color), to_rgb(FLOOR)], 0, weights)
    return to_hex((red, green, blue))


class Look(NamedTuple):
    color: str
    marker: str


class TagLooks(dict[str, Look]):
    """A look for each annotation tag, fixed when the tag is first seen.

    A tag that names a colour ("red coin") or a group ("group 1 land") gets that colour.
    """

    def __init__(self) -> None:
        self._colors, self._markers = itertools.cycle(TAG_COLORS), itertools.cycle(TAG_MARKERS)

    def __missing__(self, tag: str) -> Look:
        words = re.findall(r"[a-z]+|[0-9]+", tag.lower())
        named = [HUES[word] for word in words if word in HUES] + [
            group_color(int(number))
            for word, number in itertools.pairwise(words)
            if word in ("group", "team") and number.isdigit()
        ]
        self[tag] = Look(named[0] if named else next(self._colors), next(self._markers))
        return self[tag]
