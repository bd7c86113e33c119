"""What there is to draw in a world, as NumPy arrays."""

from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from swarmsim.env import Env
from swarmsim.sensors import covered_objectives
from swarmsim.world import Body, World


class Sweep(NamedTuple):
    """One agent's LiDAR: the distance in each bin, or NaN where nothing returns."""

    origin: Float[np.ndarray, " 2"]
    objectives: Float[np.ndarray, " rays"]
    peers: Float[np.ndarray, " rays"]


class Scene(NamedTuple):
    """A field is None where the world has no such thing."""

    body: Body
    group: Int[np.ndarray, " N"]
    objectives: Float[np.ndarray, "M 3"]
    covered: Bool[np.ndarray, " M"]
    coverage: Float[np.ndarray, ""]
    step_count: Int[np.ndarray, ""]
    frame_count: Int[np.ndarray, ""]
    bounds: Float[np.ndarray, "2 2"]
    planar: bool
    sweep: Sweep | None

    @classmethod
    def of(cls, env: Env, world: World, lidar_agent: int | None) -> "Scene":
        if not isinstance(world, World) or world.group.shape != (env.n_agents,):
            got = world.group.shape if isinstance(world, World) else type(world).__name__
            raise ValueError(
                f"a frame shows one World of {env.n_agents} agents, got {got}; "
                "take one from a batch with jax.tree.map(lambda x: x[0], world)"
            )
        return jax.device_get(_measure(env, world, lidar_agent))


@eqx.filter_jit
def _measure(env: Env, world: World, lidar_agent: int | None) -> Scene:
    sweep = None
    if lidar_agent is not None and "scan" in env.requires:
        scan = env.context(world, world).scan
        bins = (ranges[:, lidar_agent] for ranges in (scan.objectives, scan.peers))
        sweep = Sweep(
            world.body.center[lidar_agent, :2],
            *(jax.numpy.where(ranges < scan.range, ranges, np.nan) for ranges in bins),
        )
    return Scene(
        body=world.body,
        group=world.group,
        objectives=world.objectives,
        covered=covered_objectives(world),
        coverage=env.coverage(world),
        step_count=world.step_count,
        frame_count=world.frame_count,
        bounds=world.bounds,
        planar=world.planar,
        sweep=sweep,
    )
