"""The things in a picture. Each layer makes its artists once, and moves them for every frame."""

import abc
from typing import Any

import numpy as np
from jaxtyping import Array, Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from swarmsim.viz import style
from swarmsim.viz.rolling import Attitude
from swarmsim.viz.scene import Scene

DETAIL_RADIUS = 4.0  # in pixels; smaller bodies get no outline or markings
SPOT_ANGLE = 0.45  # half the angle that a marking spans
MAX_LINKS = 4000  # more than these are a blur, so an even sample is drawn


class Layer(abc.ABC):
    """Sizes are in pixels, since the figure has one pixel to a point."""

    def __init__(self, axes: Axes, looks: style.TagLooks):
        self.axes, self.looks = axes, looks
        self.scale = axes.bbox.width / axes.viewLim.width
        """Pixels to a unit of length."""
        self.build()

    @abc.abstractmethod
    def build(self) -> None:
        """Make the artists."""

    @abc.abstractmethod
    def draw(self, scene: Scene) -> None: ...

    def add(self, artist: Artist) -> Any:
        artist.set(animated=True, snap=False)
        return self.axes.add_artist(artist)

    def markers(self, **look: Any) -> Line2D:
        return self.add(Line2D([], [], linestyle="", **look))

    def show(self, artist: Artist, **changes: Any) -> None:
        artist.update(changes)
        self.axes.draw_artist(artist)


class Bodies(Layer):
    """Agents in their group's colour. Spheres have six spots, which turn as they do."""

    def build(self) -> None:
        self._attitude, self._palette = Attitude(), to_rgba_array(style.GROUP_COLORS)
        self._discs, self._spots = (
            self.add(EllipseCollection(0, 0, 0, units="xy", offset_transform=self.axes.transData))
            for _ in range(2)
        )
        self._spots.set(facecolor=(1, 1, 1, 0.6), linewidth=0)

    def draw(self, scene: Scene) -> None:
        center, radius = scene.body.center[:, :2], np.maximum(scene.body.radius, 1 / self.scale)
        colors = self._palette[scene.group % len(self._palette)]
        detailed = radius.max() * self.scale >= DETAIL_RADIUS
        self.show(
            self._discs,
            offsets=center,
            widths=2 * radius,
            heights=2 * radius,
            facecolor=colors,
            edgecolor=colors * (0.6, 0.6, 0.6, 1) if detailed else "none",
        )
        if detailed and not scene.planar:
            # Of two opposite spots the upper one shows, as an ellipse that thins towards the rim.
            axes = self._attitude.follow(scene)
            x, y, z = (axes * np.copysign(1, axes[..., 2:])).reshape(-1, 3).T
            center, radius = center.repeat(3, 0), radius.repeat(3)
            size = 2 * radius * np.sin(SPOT_ANGLE)
            self.show(
                self._spots,
                offsets=center + (radius * np.cos(SPOT_ANGLE) * [x, y]).T,
                widths=size * z,
                heights=size,
                angles=np.degrees(np.arctan2(y, x)),
            )


class Objectives(Layer):
    """A ring while free, and a dot once covered."""

    def build(self) -> None:
        self._free = self.markers(marker="o", color=style.FREE, markerfacecolor="none")
        self._covered = self.markers(marker="o", color=style.COVERED, markeredgecolor=style.PAPER)

    def draw(self, scene: Scene) -> None:
        size = max(0.8 * float(scene.body.radius.min()) * self.scale, 1.5)
        free, covered = (scene.objectives[which, :2].T for which in (~scene.covered, scene.covered))
        rim = size / 10 if size > DETAIL_RADIUS else 0
        self.show(self._free, data=free, markersize=size, markeredgewidth=max(size / 5, 0.7))
        self.show(self._covered, data=covered, markersize=1.15 * size, markeredgewidth=rim)


class LidarWedges(Layer):
    """Shades each bin that has a return, out to the distance read."""

    def build(self) -> None:
        self._wedges = self.add(PolyCollection([], linewidth=0, alpha=0.16))

    def draw(self, scene: Scene) -> None:
        for color, origin, arcs in _returns(scene):
            self.show(self._wedges, verts=np.insert(arcs, 0, origin, 1), facecolor=color)


class LidarArcs(Layer):
    """An arc at each distance read, and a ring round the agent that reads them."""

    def build(self) -> None:
        self._arcs = self.add(LineCollection([], linewidth=2))
        self._ring = self.markers(
            marker="o", color=style.INK, markerfacecolor="none", markeredgewidth=3
        )

    def draw(self, scene: Scene) -> None:
        for color, _, arcs in _returns(scene):
            self.show(self._arcs, segments=arcs, color=color)
        if scene.sweep is not None:
            body, agent = scene.body, scene.sweep.agent
            size = 2 * body.radius[agent] * self.scale + 2
            self.show(self._ring, data=body.center[agent, :2, None], markersize=size)


def _returns(scene: Scene) -> list[tuple[str, Array, Float[Array, "bins points 2"]]]:
    """For each of the two scans: its colour, its origin, and an arc for each bin with a return."""
    if scene.sweep is None:
        return []
    agent, objectives, peers = scene.sweep
    origin, rays = scene.body.center[agent, :2], len(peers)
    turns = np.arange(rays)[:, None] + np.linspace(0.02, 0.98, max(2, 96 // rays))
    bearings = 2 * np.pi * turns / rays - np.pi
    unit_arcs = np.stack([np.cos(bearings), np.sin(bearings)], -1)
    return [
        (color, origin, origin + (ranges[:, None, None] * unit_arcs)[np.isfinite(ranges)])
        for color, ranges in ((style.PEER_RETURN, peers), (style.FREE, objectives))
    ]


class Links(Layer):
    """The radio links that delivered in the last step."""

    def build(self) -> None:
        self._lines = self.add(LineCollection([], color=style.LINK))

    def draw(self, scene: Scene) -> None:
        if scene.links is None:
            return
        pairs = np.argwhere(np.triu(scene.links | scene.links.T, 1))
        pairs = pairs[:: len(pairs) // MAX_LINKS + 1]
        self.show(
            self._lines,
            segments=scene.body.center[pairs, :2],
            linewidth=np.clip(scene.cell_size * self.scale / 14, 0.5, 2.5),
            alpha=np.clip(2 * len(scene.group) / (len(pairs) + 1), 0.15, 0.85),
        )


class Paths(Layer):
    def build(self) -> None:
        self._line = self.add(Line2D([], [], solid_capstyle="round", alpha=0.85))

    def draw(self, scene: Scene) -> None:
        for tag, places in scene.marks.paths.items():
            width = np.clip(scene.cell_size * self.scale / 7, 1.5, 5)
            self.show(self._line, data=places.T, color=self.looks[tag].color, linewidth=width)


class Points(Layer):
    def build(self) -> None:
        self._markers = self.markers(markeredgecolor=style.PAPER)

    def draw(self, scene: Scene) -> None:
        for tag, places in scene.marks.points.items():
            color, marker = self.looks[tag]
            size = max(0.46 * scene.cell_size * self.scale, 9) * style.TAG_MARKERS[marker]
            self.show(self._markers, data=places.T, color=color, marker=marker, markersize=size)
