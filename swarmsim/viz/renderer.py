"""Worlds as images."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import UInt8

from swarmsim.base import checks, figures
from swarmsim.core.env import Env
from swarmsim.run import AutoReset
from swarmsim.viz import style
from swarmsim.viz.episode import unstack
from swarmsim.viz.floor import Floor
from swarmsim.viz.layers import Painter
from swarmsim.viz.legend import Key, keys_for, shortened
from swarmsim.viz.scene import Scene, Surveyor
from swarmsim.viz.sheet import Sheet
from swarmsim.world import World

Image = UInt8[np.ndarray, "H W 3"]
Worlds = World | Iterable[World]
"""Successive worlds: a list, or one World stacked over time as `rollout` returns it."""


class Renderer:
    """Draws an environment's worlds from above, `size` pixels wide and all of one height.

    Give it an episode's worlds in order: a sphere's markings turn on from the frame before.
    `lidar_agent` is whose LiDAR to show, if the environment scans; None shows nobody's.
    """

    def __init__(
        self, env: Env, *, size: int = 480, title: str | None = None, lidar_agent: int | None = 0
    ):
        if not isinstance(env, Env | AutoReset):
            raise ValueError(f"a Renderer needs an Env, as make(...) returns; got {type(env)}")
        self._surveyor, self._headline = Surveyor(env, lidar_agent), env.headline
        self._size = checks.count("size", size, at_least=360, at_most=8192)
        self._title = title_of(env) if title is None else title
        self._sheet: Sheet | None = None
        self._keys: dict[Key, None] = {}
        self._looks = style.TagLooks()
        self._floor = Floor(self._looks)

    def frame(self, world: World) -> Image:
        """One world as RGB."""
        scene = self._surveyor.scene(world)
        # Keys stay once seen, so that the legend does not flicker.
        self._keys |= dict.fromkeys(keys_for(scene, self._looks))
        sheet = self._sheet = self._sheet or self._lay_out(scene)
        sheet.clear(list(self._keys), self._status(scene))
        self._floor.paint(scene, sheet.arena)
        self._painter.draw(scene)
        return sheet.pixels()

    def frames(self, worlds: Worlds, every: int = 1) -> Iterator[Image]:
        """A frame for every `every`-th world, and for the last, each drawn when it is asked for."""
        sequence = unstack(worlds) if isinstance(worlds, World) else worlds
        return map(self.frame, _thinned(sequence, checks.count("every", every, at_least=1)))

    def _lay_out(self, scene: Scene) -> Sheet:
        with style.house_style():
            sheet = Sheet(scene.view, self._size, self._title, len(self._keys))
        self._painter = Painter(sheet.pen, self._looks)
        return sheet

    def _status(self, scene: Scene) -> str:
        status, name = f"action {scene.step_count}", self._headline
        if name is None or name not in scene.metrics:
            return status
        value = float(scene.metrics[name])
        text = figures.figure(name, value)
        if figures.is_share(name) and math.isfinite(value):
            text = f"{math.floor(100 * value + 1e-4)}%"  # so that 100% means all
        return f"{status}  {shortened(name)} {text:>4}"


def title_of(env: Env) -> str:
    return env.recipe.name if env.recipe else ""


def _thinned[T](items: Iterable[T], every: int) -> Iterator[T]:
    skipped: list[T] = []
    for index, item in enumerate(items):
        skipped = [item] if index % every else []
        if not skipped:
            yield item
    yield from skipped
