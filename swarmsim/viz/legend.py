"""What the colours and markers in a scene mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.lines import Line2D

from swarmsim.viz import style
from swarmsim.viz.scene import Scene

MAX_LABEL = 22
LINE, TILE = "", "s"


class Key(NamedTuple):
    label: str
    color: str
    marker: str
    hollow: bool = False

    def sample(self) -> Line2D:
        label = " ".join(self.label.split())
        return Line2D(
            [],
            [],
            label=label if len(label) <= MAX_LABEL else f"{label[: MAX_LABEL - 1]}…",
            color=self.color,
            linestyle="-" if self.marker == LINE else "",
            linewidth=2,
            marker=self.marker,
            markersize=11 if self.marker == TILE else 9,
            markeredgewidth=2 if self.hollow else 1,
            markerfacecolor="none" if self.hollow else self.color,
        )


def keys_for(scene: Scene, looks: style.TagLooks) -> Iterator[Key]:
    groups = np.unique(scene.group).tolist()
    for group in groups[: len(style.GROUP_COLORS)]:
        yield Key("agent" if groups == [0] else f"group {group}", style.group_color(group), "o")
    if scene.wall is not None and scene.wall.any():
        yield Key("wall", style.WALL, TILE)
    if scene.covered_cells is not None:
        yield Key("covered cell", style.COVERED_CELL, TILE)
    if scene.links is not None:
        yield Key("radio link", style.LINK, LINE)
    if len(scene.objectives):
        yield Key("free objective", style.FREE, "o", hollow=True)
        yield Key("covered objective", style.COVERED, "o")
    for tag in scene.marks.regions:
        yield Key(tag or "region", style.tint(looks[tag].color), TILE)
    for tag in scene.marks.paths:
        yield Key(tag or "path", looks[tag].color, LINE)
    for tag in scene.marks.points:
        yield Key(tag or "point", *looks[tag])
    if scene.sweep is not None:
        yield Key("scanning agent", style.INK, "o", hollow=True)
        yield Key("LiDAR: objectives", style.FREE, LINE)
        yield Key("LiDAR: peers, walls", style.PEER_RETURN, LINE)
