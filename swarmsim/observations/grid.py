"""What agents see of a world with cells."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from swarmsim.base import checks
from swarmsim.base.parts import option, requirements, whole
from swarmsim.comms import belief
from swarmsim.kernels.cell_sets import CellSet
from swarmsim.observations.builder import ObsBuilder
from swarmsim.observations.views import MapView, View
from swarmsim.sensors.context import StepCtx
from swarmsim.world import World
from swarmsim.world.footprints import coverage_fraction, occupancy

PLANE_TYPES = ("float32", "uint8")


class VectorObs(ObsBuilder):
    """My row and column, and the share of cells on which the team has stood."""

    obs_channels = 3
    central_channels = None

    @property
    def requires(self) -> frozenset[str]:
        return frozenset({"covered"})

    def agent_obs(self, world: World, ctx: StepCtx) -> Float[Array, "N 3"]:
        visited = jnp.full(world.n_agents, coverage_fraction(world.visited))
        return jnp.column_stack([world.body.position.astype(jnp.float32), visited])

    def limits(self, shape: tuple[int, ...]) -> tuple[float, np.ndarray]:
        return 0.0, np.array([np.inf, np.inf, 1])


class Channel(NamedTuple):
    """One plane of an observation: `draw(world, ctx, sense_r)` is (N, H, W) or (H, W)."""

    draw: Callable[[World, StepCtx, int], CellSet | Array]
    requires: Iterable[str] = ()
    per_agent: bool = False


def _near(world: World, radius: int) -> CellSet:
    return CellSet.around(world.body.position, radius, world.wall.shape)


def _neighbors(world: World, ctx: StepCtx, sense_r: int) -> CellSet:
    return CellSet.picked(world.body.position, _others(ctx.adj), world.wall.shape)


def _others(links: Array) -> Array:
    return links & ~jnp.eye(len(links), dtype=bool)


def _occ_frontier(world: World, ctx: StepCtx, sense_r: int) -> CellSet:
    known = belief(world)
    unknown = CellSet.of(jnp.ones_like(world.wall)) - known
    return (known & unknown.adjacent()) - CellSet.of(world.wall)


def _boundary(world: World, ctx: StepCtx, sense_r: int) -> Array:
    return jnp.ones_like(world.wall).at[1:-1, 1:-1].set(False)


_BUILT_IN = {
    "known": Channel(lambda world, *_: belief(world), "belief", True),
    "own_pos": Channel(lambda world, *_: _near(world, 0), (), True),
    "known_walls": Channel(
        lambda world, *_: belief(world) & CellSet.of(world.wall), "belief", True
    ),
    "neighbors": Channel(_neighbors, "adj", True),
    "local_frontier": Channel(lambda world, _, r: _near(world, r) - belief(world), "belief", True),
    "occ_frontier": Channel(_occ_frontier, "belief", True),
    "team_explored": Channel(lambda world, *_: world.covered, "covered"),
    "all_pos": Channel(lambda world, *_: occupancy(world) > 0),
    "walls": Channel(lambda world, *_: world.wall),
    "boundary": Channel(_boundary),
}
_CHANNELS = dict(_BUILT_IN)


def register_channel(
    name: str, fn: Callable[[World, StepCtx], Array], requires: str | Iterable[str] = ()
) -> None:
    """Let `GridObs` show `fn(world, ctx)`: (N, H, W), or (H, W) for the whole team.

    `requires` names the ctx fields that `fn` reads; `fn.requires` is added to it.
    """
    if name in _CHANNELS:
        raise ValueError(f"a channel named {name!r} is already registered; pick another name")
    if not callable(fn):
        raise ValueError(f"channel {name!r} needs a function fn(world, ctx), got {fn!r}")
    fields = requirements(fn).union(checks.names(requires))
    _CHANNELS[name] = Channel(lambda world, ctx, sense_r: fn(world, ctx), fields)


def _as_channels(names: str | Iterable[str] | None, *, central: bool) -> tuple[str, ...] | None:
    channels = tuple(
        checks.choice("channel", name, _CHANNELS) for name in checks.names(names or ())
    )
    if not (channels or central):
        raise ValueError(f"GridObs needs at least one of the channels {', '.join(_CHANNELS)}")
    for name in channels:
        if central and _CHANNELS[name].per_agent:
            raise ValueError(f"central takes team planes only, and {name!r} has one per agent")
    return channels or None


class GridObs(ObsBuilder):
    """A stack of planes for each agent, and one of team planes for a central critic."""

    channels: tuple[str, ...] = eqx.field(
        converter=partial(_as_channels, central=False), static=True
    )
    sense_r: int = whole("sense_r", 1)
    central: tuple[str, ...] | None = eqx.field(
        default=("team_explored", "all_pos", "walls"),
        converter=partial(_as_channels, central=True),
        static=True,
    )
    dtype: str = option("dtype", PLANE_TYPES)
    """Of the agents' planes. `"uint8"` takes a quarter of the memory, for built-in channels."""

    def __check_init__(self) -> None:
        for name in self.channels:
            if self.dtype != "float32" and name not in _BUILT_IN:
                raise ValueError(
                    f"channel {name!r} may hold any number, which {self.dtype} cannot; "
                    'use dtype="float32"'
                )

    def arguments(self) -> dict[str, Any]:
        """Without a default `dtype`, so that a spec equals one that was stored without it."""
        arguments = super().arguments()
        if self.dtype == "float32":
            arguments.pop("dtype", None)
        return arguments

    @property
    def obs_channels(self) -> int:
        return len(self.channels)

    obs_planes = obs_channels

    @property
    def central_channels(self) -> int | None:
        return None if self.central is None else len(self.central)

    @property
    def requires(self) -> frozenset[str]:
        names = self.channels + (self.central or ())
        return requirements(*(_CHANNELS[name] for name in names)) | {"position"}

    def agent_obs(self, world: World, ctx: StepCtx) -> Shaped[Array, "N C H W"]:
        return self._stack(self.channels, (world.n_agents,), self.dtype, world, ctx)

    def central_obs(self, world: World, ctx: StepCtx) -> Float[Array, "C H W"] | None:
        if self.central is None:
            return None
        return self._stack(self.central, (), "float32", world, ctx)

    def limits(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        built_in = np.isin(self.channels, list(_BUILT_IN))[:, None, None]
        return np.where(built_in, 0, -np.inf), np.where(built_in, 1, np.inf)

    def view(self, env: Any) -> View:
        return MapView(self.channels.index("own_pos")) if "own_pos" in self.channels else View()

    def _stack(
        self,
        names: tuple[str, ...],
        agents: tuple[int, ...],
        dtype: str,
        world: World,
        ctx: StepCtx,
    ) -> Shaped[Array, "*N C H W"]:
        """Built-in planes are stacked as bits, so that each number is written once."""
        runs, shape = [], (*agents, *world.wall.shape)
        for packed, run in groupby(names, _BUILT_IN.__contains__):
            planes = [(name, _CHANNELS[name].draw(world, ctx, self.sense_r)) for name in run]
            if packed:
                sets = [CellSet.of(plane) for _, plane in planes]
                runs.append(CellSet.stack(sets, agents).planes(dtype))
            else:
                runs.append(jnp.stack([_checked(*plane, shape) for plane in planes], -3))
        return jnp.concatenate(runs, -3)


def _checked(name: str, plane: Any, shape: tuple[int, ...]) -> Array:
    if jnp.shape(plane) not in (shape, shape[-2:]):
        wanted = " or ".join(map(str, dict.fromkeys((shape, shape[-2:]))))
        raise ValueError(f"channel {name!r} must have shape {wanted} here, got {jnp.shape(plane)}")
    return jnp.broadcast_to(plane, shape).astype(jnp.float32)
