"""The things in a picture. Each layer makes its artists once, and moves them for every frame."""

import abc
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.lines import Line2D

from swarmsim.viz import style
from swarmsim.viz.rolling import Attitude
from swarmsim.viz.scene import Scene

DETAIL_RADIUS = 4.0  # in pixels; smaller bodies get no outline or markings
SPOT_ANGLE = 0.45  # half the angle that a marking spans
ARC_POINTS = 9


class Key(NamedTuple):
    """An entry in the legend."""

    label: str
    color: str
    marker: str = ""
    """A line if empty."""
    hollow: bool = False


class Layer(abc.ABC):
    """Sizes are in pixels, since the figure has one pixel to a point."""

    def __init__(self, axes: Axes):
        self.axes = axes

    @abc.abstractmethod
    def artists(self, scene: Scene) -> Iterator[Artist]:
        """The artists, set up for `scene`. Each is drawn before the next is asked for."""

    @abc.abstractmethod
    def keys(self, scene: Scene) -> list[Key]: ...

    @property
    def scale(self) -> float:
        """Pixels to a unit of length."""
        return self.axes.bbox.width / self.axes.viewLim.width

    def add(self, artist: Any) -> Any:
        artist.set(animated=True, snap=False)
        return self.axes.add_artist(artist)

    def markers(self, **look: Any) -> Line2D:
        return self.add(Line2D([], [], linestyle="", **look))


class Bodies(Layer):
    """Agents in their group's colour. Spheres have six spots, which turn as they do."""

    def __init__(self, axes: Axes, dt: float):
        super().__init__(axes)
        self._attitude = Attitude(dt)
        self._palette = to_rgba_array(style.GROUP_COLORS)
        self._discs, self._spots = (
            self.add(EllipseCollection([], [], [], units="xy", offset_transform=axes.transData))
            for _ in range(2)
        )
        self._spots.set(facecolor=(1, 1, 1, 0.6), linewidth=0)

    def artists(self, scene: Scene) -> Iterator[Artist]:
        center, radius = scene.body.center[:, :2], np.maximum(scene.body.radius, 1 / self.scale)
        colors = self._palette[scene.group % len(self._palette)]
        detailed = radius.max() * self.scale >= DETAIL_RADIUS
        self._discs.set(offsets=center, widths=2 * radius, heights=2 * radius, angles=0)
        self._discs.set(facecolor=colors, edgecolor=colors * (0.6, 0.6, 0.6, 1))
        self._discs.set_linewidth(float(detailed))
        yield self._discs
        if detailed and not scene.planar:
            # Of two opposite spots the upper one shows, as an ellipse that thins towards the rim.
            axes = self._attitude.follow(scene)
            x, y, z = (axes * np.copysign(1, axes[..., 2:])).reshape(-1, 3).T
            center, radius = center.repeat(3, 0), radius.repeat(3)
            size = 2 * radius * np.sin(SPOT_ANGLE)
            self._spots.set(
                offsets=center + (radius * np.cos(SPOT_ANGLE) * [x, y]).T,
                widths=size * z,
                heights=size,
                angles=np.degrees(np.arctan2(y, x)),
            )
            yield self._spots

    def keys(self, scene: Scene) -> list[Key]:
        groups = np.unique(scene.group).tolist()
        if groups == [0]:
            return [Key("agent", style.group_color(0), "o")]
        shown = groups[: len(self._palette)]
        return [Key(f"group {group}", style.group_color(group), "o") for group in shown]


class Objectives(Layer):
    """A ring while free, and a dot once covered."""

    def __init__(self, axes: Axes):
        super().__init__(axes)
        self._free = self.markers(marker="o", color=style.FREE, markerfacecolor="none")
        self._covered = self.markers(marker="o", color=style.COVERED, markeredgecolor=style.PAPER)

    def artists(self, scene: Scene) -> Iterator[Artist]:
        size = max(0.85 * scene.body.radius.min() * self.scale, 1.5)
        self._free.set(markersize=size, markeredgewidth=size / 5)
        self._covered.set(markersize=1.2 * size, markeredgewidth=(size > DETAIL_RADIUS) * size / 10)
        for markers, shown in ((self._free, ~scene.covered), (self._covered, scene.covered)):
            markers.set_data(scene.objectives[shown, :2].T)
            yield markers

    def keys(self, scene: Scene) -> list[Key]:
        keys = [Key("free objective", style.FREE, "o", True), Key("covered", style.COVERED, "o")]
        return keys if len(scene.objectives) else []


class LidarFan(Layer):
    """For each bin with a return, a wedge that ends in an arc at the distance read."""

    COLORS = (style.PEER_RETURN, style.FREE)

    def __init__(self, axes: Axes):
        super().__init__(axes)
        self._wedges = self.add(PolyCollection([], linewidth=0))
        self._arcs = self.add(LineCollection([], linewidth=1.5))

    def artists(self, scene: Scene) -> Iterator[Artist]:
        if scene.sweep is None:
            return
        origin, objectives, peers = scene.sweep
        for ranges, color in zip((peers, objectives), self.COLORS, strict=True):
            arcs = origin + _arcs(ranges)[np.isfinite(ranges)]
            self._wedges.set(verts=np.insert(arcs, 0, origin, 1), facecolor=(*to_rgb(color), 0.14))
            self._arcs.set(segments=arcs, color=color)
            yield from (self._wedges, self._arcs)

    def keys(self, scene: Scene) -> list[Key]:
        if scene.sweep is None:
            return []
        labels = ("LiDAR: peers, walls", "LiDAR: objectives")
        return list(map(Key, labels, self.COLORS))


def _arcs(ranges: Float[np.ndarray, " rays"]) -> Float[np.ndarray, "rays points 2"]:
    rays = len(ranges)
    turns = np.arange(rays)[:, None] + np.linspace(0.02, 0.98, max(ARC_POINTS, 64 // rays))
    bearings = 2 * np.pi * turns / rays - np.pi
    return ranges[:, None, None] * np.stack([np.cos(bearings), np.sin(bearings)], -1)
