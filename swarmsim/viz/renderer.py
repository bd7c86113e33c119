"""Worlds as images."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import UInt8

from swarmsim import checks
from swarmsim.env import Env
from swarmsim.physics import Physics
from swarmsim.viz import style
from swarmsim.viz.layers import Bodies, Key, Layer, LidarFan, Objectives
from swarmsim.viz.scene import Scene
from swarmsim.viz.sheet import Sheet
from swarmsim.world import World

Image = UInt8[np.ndarray, "H W 3"]
Worlds = World | Sequence[World]
"""Successive worlds: a list, or one World stacked over time as `rollout` returns it."""


class Renderer:
    """Draws an environment's worlds from above, `size` pixels wide and all of one height.

    Give it an episode's worlds in order: a sphere's markings turn on from the frame before.
    `lidar_agent` is whose LiDAR to show, if the environment scans; None shows nobody's.
    """

    def __init__(
        self, env: Env, *, size: int = 520, title: str | None = None, lidar_agent: int | None = 0
    ):
        if not isinstance(env, Env):
            raise ValueError(f"a Renderer needs an Env, as make(...) returns; got {type(env)}")
        if lidar_agent is not None:
            lidar_agent = checks.count("lidar_agent", lidar_agent, at_most=env.n_agents - 1)
        self._env, self._lidar_agent = env, lidar_agent
        self._size = checks.count("size", size, at_least=360, at_most=8192)
        self._title = (env.recipe.name if env.recipe else "") if title is None else title
        self._sheet: Sheet | None = None
        self._keys: dict[Key, None] = {}

    def frame(self, world: World) -> Image:
        """One world as RGB."""
        scene = Scene.of(self._env, world, self._lidar_agent)
        sheet = self._sheet = self._sheet or self._lay_out(scene)
        # Keys stay once seen, so that the legend does not flicker.
        self._keys |= dict.fromkeys(key for layer in self._layers for key in layer.keys(scene))
        sheet.clear(list(self._keys), f"action {scene.step_count}  coverage {scene.coverage:4.0%}")
        for layer in self._layers:
            for artist in layer.artists(scene):
                sheet.axes.draw_artist(artist)
        return sheet.pixels()

    def frames(self, worlds: Worlds, every: int = 1) -> Iterator[Image]:
        """A frame for every `every`-th world, and for the last."""
        sequence = unstack(worlds) if isinstance(worlds, World) else list(worlds)
        every = checks.count("every", every, at_least=1)
        return map(self.frame, sequence[:-1:every] + sequence[-1:])

    def _lay_out(self, scene: Scene) -> Sheet:
        dt = float(getattr(self._env.dynamics, "physics", Physics()).dt)
        with style.house_style():
            sheet = Sheet(scene.bounds, self._size, self._title, 6)
            axes = sheet.axes
            self._layers: list[Layer] = [Bodies(axes, dt), Objectives(axes), LidarFan(axes)]
        return sheet


def unstack(worlds: World) -> list[World]:
    if worlds.group.ndim != 2:
        raise ValueError(
            f"worlds must be stacked over time alone, as in rollout(...)['world']; got leading "
            f"axes {worlds.group.shape[:-1]}. Take one episode from a batch with "
            "jax.tree.map(lambda x: x[0], worlds)"
        )
    leaves, structure = jax.tree.flatten(jax.device_get(worlds))
    return [structure.unflatten(row) for row in zip(*leaves, strict=True)]
