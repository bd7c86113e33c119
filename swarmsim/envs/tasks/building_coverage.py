"""Building coverage: a team enters a building that it has not seen, and covers its objectives."""

import math
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

import swarmsim as ss

SIGHT = 14.0  # in radii
FAR = 1e4  # in tiles
STEPS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])


class Survey(NamedTuple):
    """The map that the team shares, in tiles about a body wide."""

    is_open: Bool[Array, "h w 4"]
    """Whether one can see along each of `STEPS` to the next tile. Only visited tiles' are read."""
    to_frontier: Float[Array, "h w"]
    """Steps to the nearest tile that nobody has visited. News of it spreads a tile an action."""


def tiles(world: ss.World, stride: int) -> tuple[Int[Array, " N"], Int[Array, " N"]]:
    row, column = world.body.position.T // stride
    return row, column


def beside(values: Float[Array, "h w"]) -> Float[Array, "h w 4"]:
    return jnp.stack([jnp.roll(values, -step, (0, 1)) for step in STEPS], -1)


def centers(world: ss.World, tiles: Int[Array, "*n 2"], stride: int) -> Float[Array, "*n 2"]:
    return world.lattice.centers(tiles * stride + (stride - 1) / 2)


def free_objective(world: ss.World, seen: ss.Neighborhood) -> tuple[Array, Bool[Array, " N"]]:
    """The way to the nearest objective in sight that no peer in sight is nearer to, if any."""
    peers, objectives = seen.peers, seen.objectives
    theirs = ss.length(objectives.offsets[:, :, None] - peers.offsets[:, None])
    rival = (peers.mask[:, None] & (theirs < ss.length(objectives.offsets)[..., None])).any(2)
    free = objectives.mask & ~rival
    way = objectives.offsets[jnp.arange(world.n_agents), free.argmax(1)]
    return way / world.body.radius[:, None], free.any(1)


def fresh_tile(world: ss.World, stride: int) -> tuple[Array, Array]:
    """The way to the tile beside mine that is nearest the frontier, and the side that is walled."""
    survey, mine, body = world.mission, tiles(world, stride), world.body
    ways = centers(world, jnp.stack(mine, 1)[:, None] + STEPS, stride) - body.center[:, None, :2]
    ways /= body.radius[:, None, None]
    onward = jnp.tanh((ways * body.velocity[:, None, :2]).sum(-1) / 4)  # breaks ties
    is_open, steps = survey.is_open[mine], beside(survey.to_frontier)[mine]
    best = (steps - 0.4 * onward + 2 * FAR * ~is_open).argmin(1)
    walled = 10 * (~is_open[..., None] * ways / ss.length(ways)[..., None] ** 3).sum(1)
    return ss.own_frame(world, ways[jnp.arange(world.n_agents), best]), ss.own_frame(world, walled)


def errand(world: ss.World, ctx: ss.StepCtx, stride: int) -> tuple[Array, Array, Array]:
    """Where to go, in radii; whether that is to an objective; and the side that is walled."""
    (way, found), (onward, walled) = free_objective(world, ctx.neighbors), fresh_tile(world, stride)
    return jnp.where(found[:, None], way, onward), found, walled


def holding(prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Bool[Array, " N"]:
    """On an objective, and nearer to it than any peer."""
    way, found = free_objective(world, ctx.neighbors)
    return found & (ss.length(way) <= 1)


def exploring(prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Bool[Array, " N"]:
    return ~free_objective(world, ctx.neighbors)[1]


class Progress(eqx.Module):
    """How far I went along my errand, in radii."""

    stride: int = eqx.field(static=True)

    def __call__(self, prev: ss.World, world: ss.World, action: Array, ctx: ss.StepCtx) -> Array:
        moved = ss.own_frame(world, (world.body.center - prev.body.center)[:, :2])
        way = errand(world, ctx, self.stride)[0]
        return ss.length(way + moved / world.body.radius[:, None]) - ss.length(way)


class BuildingCoverage(ss.Task):
    """Its state is the `Survey`."""

    stride: int = eqx.field(default=1, static=True)
    """The side of a tile, in cells."""

    labels = {"holding": holding, "exploring": exploring}  # noqa: RUF012
    seeks = frozenset({"objectives"})
    training = {  # noqa: RUF012
        "agent_steps": 3e6,
        "discount": 0.95,
        "min_noise": 0.1,
        "n_envs": 16,
        "learning_rate": 3e-3,
    }

    def init_state(self, key: PRNGKeyArray, world: ss.World) -> Survey:
        every = jnp.stack(jnp.indices([-(-side // self.stride) for side in world.wall.shape]), -1)
        here, there = (centers(world, every[:, :, None] + step, self.stride) for step in (0, STEPS))
        inside = ((there > world.bounds[0]) & (there < world.bounds[1])).all(-1)
        return Survey(inside & ss.in_sight(world, here, there), jnp.zeros(every.shape[:2]))

    def update(
        self, prev: ss.World, world: ss.World, ctx: ss.StepCtx, mstate: Survey, key: PRNGKeyArray
    ) -> Survey:
        visited = (mstate.to_frontier > 0).at[tiles(world, self.stride)].max(world.alive)
        nearest = jnp.where(mstate.is_open, beside(mstate.to_frontier), FAR).min(-1)
        return mstate._replace(to_frontier=visited * (1 + nearest).clip(max=FAR))

    def success(self, world: ss.World, ctx: ss.StepCtx, mstate: Survey) -> Float[Array, ""]:
        return ss.covered_objectives(world).mean()


class BuildingObs(ss.ArrowObs):
    """My errand, near and far, the side that is walled, and whether I am bound for an objective."""

    stride: int = eqx.field(default=1, static=True)

    n_cues: ClassVar[int] = 3

    def cues(self, world: ss.World, ctx: ss.StepCtx) -> tuple[list[Array], list[Array]]:
        way, found, walled = errand(world, ctx, self.stride)
        return [ss.toward(way, 0.7), ss.toward(way, 4.0), walled], [found]


class Chequered(ss.ScatterSpawn):
    """Cells of one colour of a chessboard, so that no robot starts on an objective."""

    color: int = eqx.field(static=True)

    def positions(
        self, key: PRNGKeyArray, wall: Bool[Array, "H W"], n_agents: int
    ) -> Int[Array, "N 2"]:
        is_other = np.indices(wall.shape).sum(0) % 2 != self.color
        return super().positions(key, wall | is_other, n_agents)


@ss.embedding(map=ss.embed_map)
@ss.passing_on(ss.task_robot, without=("object_shape", "object_friction"))
def building_coverage(
    *,
    N: int = 24,
    num_objectives: int | None = None,
    radius: Any = 1.0,
    mass: Any = 1.0,
    max_steps: int | None = 500,
    map: Any = None,
    cell_size: float | None = None,
    **robot: Any,
) -> ss.Env:
    """A team explores a building, new in each episode, and covers the objectives in its rooms."""
    dynamics, widest = ss.task_robot(radius, **robot), float(np.max(radius))
    spawns = {}
    if map is None and cell_size is None:
        cell_size, spawns = 4 * widest, {"spawn": Chequered(0), "objective_spawn": Chequered(1)}
    terrain = ss.Building() if map is None else ss.MapFile.of(map)
    size = cell_size or getattr(terrain, "cell_size", None) or 3.0
    stride = math.ceil(3 * widest / size - 1e-6)
    terms = (
        ss.RewardTerm("holding", 0.4, holding, requires="neighbors"),
        ss.RewardTerm("progress", 0.5, Progress(stride)),
    )
    return ss.SwarmEnv(
        n_agents=N,
        dynamics=dynamics,
        obs=BuildingObs(peers=2, stride=stride),
        sensors=ss.Neighbors(4, SIGHT * widest),
        mission=BuildingCoverage(terms, max_steps, stride),
        terrain=terrain,
        **spawns,
        num_objectives=num_objectives,
        box_size=size * round(17 * ss.Task.scale(max(N, num_objectives or 0), 24)),
        box_padding=0,
        radius=radius,
        mass=mass,
        cell_size=cell_size,
    )
