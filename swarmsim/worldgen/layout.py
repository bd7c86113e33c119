"""How an episode starts: the arena, its walls, and where agents and objectives appear."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from swarmsim import checks
from swarmsim.lattice import Lattice
from swarmsim.parts import Part, hold, whole
from swarmsim.world import Body, World

MAX_BODIES = 10_000_000
OBJECTIVES_TAG = 0x0B1EC7


class Layout(Part):
    """Builds the first world of an episode.

    A spawn offers `points(key, bounds, n, radius)` in coordinates, or `positions(key, wall, n)`
    in cells. A terrain offers `walls(key, h, w)`.
    """

    bounds: Float[Array, "2 2"] | np.ndarray
    spawn: Any = eqx.field(converter=hold)
    objective_spawn: Any = eqx.field(converter=hold)
    n_agents: int = whole("n_agents", 1, at_least=1, at_most=MAX_BODIES)
    n_objectives: int = whole("num_objectives", 0, at_most=MAX_BODIES)
    radius: checks.Coefficient = 1.0
    mass: checks.Coefficient = 1.0
    planar: bool = eqx.field(default=False, static=True)
    lattice: Lattice | None = None
    terrain: Any = eqx.field(default=None, converter=hold)

    def __post_init__(self) -> None:
        self.radius = per_agent("radius", self.radius, self.n_agents)
        self.mass = per_agent("mass", self.mass, self.n_agents)

    def build(self, key: PRNGKeyArray) -> World:
        terrain_key, spawn_key = jax.random.split(key)
        n, wall = self.n_agents, None
        if self.lattice is not None:
            shape = self.lattice.shape
            wall = (
                self.terrain.walls(terrain_key, *shape) if self.terrain else jnp.zeros(shape, bool)
            )

        radius, mass = (jnp.full(n, value, float) for value in (self.radius, self.mass))
        # Objectives lie at the lowest centre's height, where every agent can reach them.
        floor_level = jnp.full(self.n_objectives, radius.min())
        objectives_key = jax.random.fold_in(key, OBJECTIVES_TAG)
        center = self._place(self.spawn, spawn_key, wall, radius)
        still = jnp.zeros_like(center)
        body = Body(
            position=None if self.lattice is None else self.lattice.cells(center),
            energy=jnp.zeros(n, jnp.float32),
            center=center,
            velocity=still,
            spin=still,
            drive=still,
            residue=still,
            radius=radius,
            mass=mass,
        )
        return World(
            body=body,
            objectives=self._place(self.objective_spawn, objectives_key, wall, floor_level),
            bounds=jnp.asarray(self.bounds, float),
            group=jnp.zeros(n, jnp.int32),
            step_count=jnp.zeros((), jnp.int32),
            frame_count=jnp.zeros((), jnp.int32),
            planar=self.planar,
            lattice=jax.tree.map(lambda leaf: jnp.asarray(leaf, float), self.lattice),  # type: ignore[arg-type]
            wall=wall,  # type: ignore[arg-type]
        )

    def _place(
        self, spawn: Any, key: PRNGKeyArray, wall: Array | None, height: Float[Array, " n"]
    ) -> Float[Array, "n 3"]:
        n = len(height)
        if n == 0:
            return jnp.zeros((0, 3))
        if hasattr(spawn, "points"):
            points = spawn.points(key, self.bounds, n, jnp.max(self.radius))
        else:
            assert self.lattice is not None
            points = self.lattice.centers(spawn.positions(key, wall, n))
        return jnp.column_stack([points, height])


def per_agent(name: str, value: Any, n_agents: int) -> Array | np.ndarray:
    """A positive number for all agents, or one for each."""
    array = checks.numbers(name, value, above=0)
    if array.shape not in ((), (n_agents,)):
        raise ValueError(
            f"{name} must be one number or {n_agents}, one per agent; got shape {array.shape}"
        )
    return array
