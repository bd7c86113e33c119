"""What there is to draw in a world, worked out in one compiled call and fetched into NumPy."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from swarmsim.base import checks
from swarmsim.core.env import Env
from swarmsim.sensors import covered_objectives
from swarmsim.viz import lidar
from swarmsim.viz.marks import Marks
from swarmsim.world import Body, World

MAX_LINKS = 4000  # more than these are a blur, so an even sample is drawn
MISSING_STATE = AttributeError, LookupError, TypeError, ValueError  # what reading () for it raises


class Bodies(NamedTuple):
    """What a picture needs of a `Body`."""

    center: Float[np.ndarray, "n 3"]
    radius: Float[np.ndarray, " n"]
    velocity: Float[np.ndarray, "n 3"]
    spin: Float[np.ndarray, "n 3"]
    heading: Float[np.ndarray, " n"] | None

    @classmethod
    def of(cls, body: Body) -> Bodies:
        return cls._make(_fetch(getattr(body, name)) for name in cls._fields)


class Scene(NamedTuple):
    """A field is None where the world has no such thing."""

    body: Bodies
    objects: Bodies | None
    group: Int[np.ndarray, " N"]
    alive: Bool[np.ndarray, " N"]
    failed: Bool[np.ndarray, " N"] | None
    """Who is present, but dead weight."""
    rolling: bool
    objectives: Float[np.ndarray, "M 3"]
    covered: Bool[np.ndarray, " M"]
    metrics: dict[str, Float[np.ndarray, ""]]
    step_count: int
    seconds: float
    bounds: Float[np.ndarray, "2 2"]
    view: Float[np.ndarray, "2 2"]
    """The south-west and north-east corners of the cells, or else of the arena."""
    cell_size: float
    """0 without cells."""
    wall: Bool[np.ndarray, "H W"] | None
    covered_cells: Bool[np.ndarray, "H W"] | None
    links: Int[np.ndarray, "n 2"] | None
    """The pairs of agents between which a message was delivered."""
    scanner: int | None
    returns: list[lidar.Returns]
    """What the LiDAR of the agent `scanner` reads."""
    marks: Marks


class Surveyor:
    """Makes scenes of an environment's worlds, with the LiDAR of `lidar_agent`."""

    def __init__(self, env: Env, lidar_agent: int | None):
        self._env = env = env.unwrapped
        if lidar_agent is not None:
            lidar_agent = checks.count("lidar_agent", lidar_agent, at_most=env.n_agents - 1)
        self._scanner, self._measure = lidar_agent, _measurer(env, lidar_agent is not None)
        self._dt = float(env.dynamics.physics.dt) if env.dynamics.physics else 0.0
        self._rolling, self._seeks_cells = env.dynamics.rolling, "cells" in env.mission.seeks
        self._annotate = env.annotations  # binding a module's method is slow
        self._has_radio = env.topology is not None or env.radio is not None

    def scene(self, world: World) -> Scene:
        n_agents = self._env.n_agents
        if not isinstance(world, World) or world.group.shape != (n_agents,):
            got = world.group.shape if isinstance(world, World) else type(world).__name__
            raise ValueError(
                f"a frame shows one World of {n_agents} agents, got {got}; "
                "take one from a batch with jax.tree.map(lambda x: x[0], world)"
            )
        as_jax, measured = self._measure(world, self._scanner)
        covered, metrics, view, alive, present, readings = jax.tree.map(np.asarray, measured)
        body, lattice = Bodies.of(world.body), world.lattice
        marks = Marks.of(_annotations(self._annotate, as_jax), lattice)
        # Every world with cells tracks coverage. Where the task is another, that is clutter.
        shows_cover = self._seeks_cells or not (any(marks) or len(covered))
        returns = []
        if self._scanner is not None and alive[self._scanner]:
            returns = lidar.returns(readings, body.center[self._scanner, :2])
        return Scene(
            body=body,
            objects=None if world.objects is None else Bodies.of(world.objects),
            group=np.asarray(world.group),
            alive=alive,
            failed=None if world.failed is None else present & ~alive,
            rolling=self._rolling,
            objectives=np.asarray(world.objectives),
            covered=covered,
            metrics=metrics,
            step_count=int(world.step_count),
            seconds=int(world.frame_count) * self._dt,
            bounds=np.asarray(world.bounds),
            view=view,
            cell_size=0.0 if lattice is None else float(lattice.cell_size),
            wall=_fetch(world.wall),
            covered_cells=_fetch(world.covered) if shows_cover else None,
            links=_pairs(world.comm_graph) if self._has_radio else None,
            scanner=self._scanner,
            returns=returns,
            marks=marks,
        )


@functools.lru_cache(maxsize=16)
def _measurer(env: Env, scans: bool) -> Callable[[World, int | None], tuple[World, tuple]]:
    """The environment is closed over, since passing it would take longer than the call."""

    @jax.jit
    def measure(world: World, scanner: Any) -> tuple[World, tuple]:
        view = world.bounds
        if world.lattice is not None:
            view = world.lattice.centers(jnp.array([[world.grid_h, 0], [0, world.grid_w]]) - 0.5)
        readings = lidar.readings(env, world, scanner) if scans else []
        agents = world.alive, world.present
        # The world comes back in JAX's arrays: a mission may use `.at`, which NumPy lacks.
        return world, (covered_objectives(world), metrics_of(env, world), view, *agents, readings)

    return measure


def metrics_of(env: Env, world: World) -> dict[str, Any]:
    """The mission's metrics. If they need state that `world` was recorded without, those left."""
    try:
        metrics = env.metrics(world)
    except MISSING_STATE:
        if not _may_be_lean(world):
            raise
        by_default = env.mission.headline is None and env.headline
        metrics = {by_default: env.coverage(world)} if by_default else {}
    return {name: jnp.mean(jnp.asarray(value, float)) for name, value in metrics.items()}


def _annotations(annotate: Callable[[World], tuple], world: World) -> tuple:
    """Not compiled, so that a mission may choose what to mark with plain Python."""
    try:
        return annotate(world)
    except MISSING_STATE as error:
        if not _may_be_lean(world):
            raise
        raise ValueError(
            f"the mission's annotations failed ({error}) on a world with no mission state; "
            'record worlds with rollout(..., keep="all")'
        ) from error


def _may_be_lean(world: World) -> bool:
    return isinstance(world.mission, tuple) and not world.mission


def _fetch(array: Any) -> Any:
    return None if array is None else np.asarray(array)


def _pairs(graph: Bool[Array, "N N"] | None) -> Int[np.ndarray, "n 2"] | None:
    if graph is None:
        return None
    links = np.asarray(graph)
    pairs = np.argwhere(np.triu(links | links.T, 1))
    return pairs[:: len(pairs) // MAX_LINKS + 1]
