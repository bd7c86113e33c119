"""The built-in reward terms, and their shorthands. Each class has a name in snake case too.

A term gives a magnitude for each agent. A penalty gets its sign from the weight.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from swarmsim.base import checks
from swarmsim.base.checks import Coefficient
from swarmsim.base.parts import Part, coefficient, hold, requirements, unheld
from swarmsim.base.plain_data import named
from swarmsim.missions import LidarCoverage, RewardTerm
from swarmsim.observations.arrows import length
from swarmsim.sensors.context import StepCtx
from swarmsim.world import World
from swarmsim.world.lattice import every_cell, separation, separations
from swarmsim.world.state import by_agent

__all__ = [
    "CappedGiant",
    "CbfColl",
    "CbfConn",
    "CohesionLeash",
    "Crowding",
    "DegreeFloor",
    "Pbrs",
    "blocked",
    "collided",
    "collision_count",
    "new_coverage",
    "phi_field_mean",
    "phi_nearest_frontier",
    "reach_fraction",
    "same_step_overlap",
]

PerAgent = Float[Array, " N"]


def _reads[F: Callable](*fields: str) -> Callable[[F], F]:
    def declare(function: F) -> F:
        vars(function)["requires"] = frozenset(fields)
        return named(function)

    return declare


@_reads("newly_covered")
def new_coverage(prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
    """The cells in my footprint that the team had not covered."""
    return ctx.newly_covered


@_reads("collisions")
def collision_count(prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
    """The others on my cell; for spheres, those that I touched."""
    return ctx.collisions


@_reads("collided")
def collided(prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
    """1 if I touched or share a cell with anyone, which is cheaper to know."""
    return ctx.collided.astype(jnp.float32)


@_reads("blocked")
def blocked(prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
    """1 if the collision rule refused my move."""
    return ctx.blocked.astype(jnp.float32)


@_reads("overlap")
def same_step_overlap(prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
    """The cells in my footprint that are also in another's."""
    return ctx.overlap


@_reads("reach")
def reach_fraction(prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
    """The share of the others that I reach by radio, in any number of hops."""
    return (ctx.reach.sum(1, jnp.float32) - 1) / jnp.maximum(world.present.sum() - 1, 1)


class CappedGiant(Part):
    """The size of the largest connected group, up to `cap`, as a share of `cap`."""

    cap: Coefficient = coefficient("cap", at_least=1)

    requires: ClassVar[frozenset[str]] = frozenset({"reach"})

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
        return jnp.full(world.n_agents, jnp.minimum(ctx.reach.sum(1).max(), self.cap) / self.cap)


class Crowding(Part):
    """How deep the sensed peers are inside a `margin` round my body, summed, in my radii."""

    margin: Coefficient = coefficient("margin", at_least=0)

    requires: ClassVar[frozenset[str]] = frozenset({"neighbors"})

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
        peers, radius = ctx.neighbors.peers, world.body.radius
        gap = (length(peers.offsets) - radius[peers.ids]) / radius[:, None] - 1
        return jnp.where(peers.mask, self.margin - gap, 0).clip(0).sum(1)


def _to_others(distances: Float[Array, "N N"]) -> Float[Array, "N N"]:
    return jnp.where(jnp.eye(len(distances), dtype=bool), jnp.inf, distances)


class CohesionLeash(Part):
    """How far beyond `leash` my nearest neighbour is, counting no further than `comm_r`."""

    leash: Coefficient = coefficient("leash", at_least=0)
    comm_r: Coefficient = coefficient("comm_r", at_least=0)

    requires: ClassVar[frozenset[str]] = frozenset({"dist"})

    def __check_init__(self) -> None:
        if not checks.is_traced(self) and self.comm_r <= self.leash:
            checks.warn(
                f"cohesion is always 0, as comm_r={self.comm_r:g} is within leash={self.leash:g}; "
                "shorten the leash"
            )

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
        nearest = jnp.minimum(_to_others(ctx.dist).min(1), self.comm_r)
        return jax.nn.relu(nearest - self.leash) * (world.present.sum() > 1)


class DegreeFloor(Part):
    """How many neighbours within `comm_r` I lack, to have `floor` of them."""

    floor: Coefficient = coefficient("floor", at_least=0)
    comm_r: Coefficient = coefficient("comm_r", at_least=0)

    requires: ClassVar[frozenset[str]] = frozenset({"dist"})

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
        return jax.nn.relu(self.floor - (_to_others(ctx.dist) <= self.comm_r).sum(1))


def _frontier(world: World) -> tuple[Array, Array]:
    """The uncovered free cells, and each agent's distance to every cell."""
    distances = separation(world.body.position[:, None, None], every_cell(world.wall.shape))
    return ~world.covered & ~world.wall, distances.astype(jnp.float32)


@_reads("covered")
def phi_nearest_frontier(world: World) -> PerAgent:
    """Minus my distance to the nearest uncovered free cell; 0 if there is none."""
    uncovered, distances = _frontier(world)
    return jnp.where(uncovered.any(), -distances.min((1, 2), where=uncovered, initial=jnp.inf), 0)


@_reads("covered")
def phi_field_mean(world: World) -> PerAgent:
    """Minus the mean distance from an uncovered free cell to the team; 0 if there is none."""
    uncovered, distances = _frontier(world)
    mean = by_agent(world.alive, distances, distances.max()).min(0).sum(
        where=uncovered
    ) / uncovered.sum().clip(1)
    return jnp.full(world.n_agents, -mean)


class Pbrs(Part):
    """Potential-based shaping: `gamma` times `phi(world)`, minus `phi(prev)`."""

    phi: Callable[[World], Array] = eqx.field(converter=hold)
    gamma: Coefficient = coefficient("gamma", at_least=0, at_most=1)

    def __check_init__(self) -> None:
        if not callable(unheld(self.phi)):
            raise ValueError(f"phi must be a function phi(world), got {self.phi!r}")

    @property
    def requires(self) -> frozenset[str]:
        return requirements(self.phi)

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
        shaping = self.gamma * self.phi(world) - self.phi(prev)
        return shaping if jnp.ndim(shaping) else jnp.full(world.n_agents, shaping)


def _violation(barrier: Callable[[Array], Array], alpha: Any, prev: World, world: World) -> Array:
    """By how much `barrier(distances)` fell faster than a share `alpha` in this step."""
    before, after = (barrier(separations(w.body.position)) for w in (prev, world))
    return jax.nn.relu((1 - alpha) * before - after)


class CbfConn(Part):
    """The team's violation, shared evenly, of a barrier that keeps the soft graph's λ₂ ≥ `eps`."""

    alpha: Coefficient = coefficient("alpha", at_least=0, at_most=1)
    eps: Coefficient = coefficient("eps", at_least=0)
    sharp: Coefficient = coefficient("sharp", above=0)
    comm_r: Coefficient = coefficient("comm_r", at_least=0)

    requires: ClassVar[frozenset[str]] = frozenset({"dist"})

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
        if world.n_agents == 1:
            return jnp.zeros(1)
        n = world.alive.sum()
        violation = _violation(partial(self._barrier, world.alive), self.alpha, prev, world)
        return jnp.full(world.n_agents, jnp.where(n > 1, violation / n.clip(1), 0))

    def _barrier(self, alive: Bool[Array, " N"], distances: Float[Array, "N N"]) -> Array:
        weights = jax.nn.sigmoid(self.sharp * (self.comm_r - _to_others(distances)))
        weights *= alive & alive[:, None]
        # The others get an eigenvalue above any of the living's.
        degree = jnp.where(alive, weights.sum(1), 2 * len(alive))
        return jnp.linalg.eigvalsh(jnp.diag(degree) - weights)[1] - self.eps


class CbfColl(Part):
    """My violations, summed over the others, of a barrier that keeps us `dmin` apart."""

    alpha: Coefficient = coefficient("alpha", at_least=0, at_most=1)
    dmin: Coefficient = coefficient("dmin", at_least=0)

    requires: ClassVar[frozenset[str]] = frozenset({"dist"})

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> PerAgent:
        violations = _violation(lambda d: d - self.dmin, self.alpha, prev, world)
        return violations.sum(1, where=~jnp.eye(world.n_agents, dtype=bool) & world.present)


capped_giant, cohesion_leash, degree_floor = CappedGiant, CohesionLeash, DegreeFloor
pbrs, cbf_conn, cbf_coll, crowding = Pbrs, CbfConn, CbfColl, Crowding

# Each builds a term from its parameters. The recipe supplies any `comm_r` that is not given.
SHORTHANDS: dict[str, Callable[..., Any]] = {
    "coverage": lambda: new_coverage,
    "collision": lambda: collision_count,
    "blocked": lambda: blocked,
    "overlap": lambda: same_step_overlap,
    "connectivity": lambda: reach_fraction,
    "capped_giant": lambda cap: CappedGiant(cap),
    "cohesion": lambda comm_r, leash=4: CohesionLeash(leash, comm_r),
    "degree": lambda comm_r, floor=1: DegreeFloor(floor, comm_r),
    "pbrs_frontier": lambda gamma=0.99: Pbrs(phi_nearest_frontier, gamma),
    "pbrs_field": lambda gamma=0.99: Pbrs(phi_field_mean, gamma),
    "cbf_conn": lambda comm_r, alpha=0.5, eps=0.1, sharp=2: CbfConn(alpha, eps, sharp, comm_r),
    "cbf_coll": lambda alpha=0.5, dmin=1: CbfColl(alpha, dmin),
    "lidar_coverage": LidarCoverage,
}


def from_shorthands(entries: Iterable[Any], comm_r: Any = None) -> tuple[RewardTerm, ...]:
    """Terms from a mix of `RewardTerm`, `(name, weight)` and `(name, weight, params)`."""
    entries = [entries] if isinstance(entries, str | Mapping) else entries
    entries = list(entries) if isinstance(entries, Iterable) else [entries]
    is_one_shorthand = len(entries) > 1 and isinstance(entries[0], str)
    return tuple(_from_shorthand(e, comm_r) for e in ([entries] if is_one_shorthand else entries))


def _from_shorthand(entry: Any, comm_r: Any) -> RewardTerm:
    match entry:
        case RewardTerm():
            return entry
        case [name, weight] | [name, weight, None]:
            params: Mapping[str, Any] = {}
        case [name, weight, Mapping() as params]:
            pass
        case {"name": name, "weight": weight, **rest} if set(rest) <= {"params"}:
            return _from_shorthand((name, weight, rest.get("params")), comm_r)
        case _:
            raise ValueError(
                f"a term is (name, weight), (name, weight, params) or a RewardTerm; got {entry!r}"
            )
    build = SHORTHANDS[checks.choice("term", name, SHORTHANDS)]
    if comm_r is not None and "comm_r" in inspect.signature(build).parameters:
        params = {"comm_r": comm_r, **params}
    return RewardTerm(name, weight, build(**checks.arguments(f"term {name!r}", build, params)))


DEFAULT_TERMS = from_shorthands([("coverage", 1.0), ("connectivity", 2.0), ("collision", -4.0)])
"""The terms of `comm-coverage`: coverage 1, connectivity 2 and collision -4."""
