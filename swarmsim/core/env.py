"""An environment: an immutable bundle of parts, and what it declares about itself.

All that changes is in the `World`. core/step.py has the order in which the parts are called.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from swarmsim.base import checks
from swarmsim.base.parts import Part, listed, offering, patched, requirements, unheld
from swarmsim.base.plain_data import encode
from swarmsim.comms import NullChannel
from swarmsim.core import endings
from swarmsim.core import step as stages
from swarmsim.core.assembly import check_assembly
from swarmsim.core.cell_maps import CellMaps
from swarmsim.core.faults import Fault
from swarmsim.core.randomization import Randomization
from swarmsim.core.recipe import Recipe
from swarmsim.core.step import KEEPABLE, Step
from swarmsim.kernels.meshes import unsplit
from swarmsim.missions import Mission, as_mission
from swarmsim.missions.grouped import count_groups
from swarmsim.motion import Dynamics, as_dynamics
from swarmsim.observations.builder import ObsBuilder, as_obs
from swarmsim.sensors import Lidar, objective_coverage
from swarmsim.sensors.context import StepCtx, with_dependencies, with_lidar
from swarmsim.sensors.sensor import Sensor
from swarmsim.world import Layout, World
from swarmsim.world.footprints import free_coverage
from swarmsim.world.lattice import Lattice
from swarmsim.world.spaces import Box, Discrete, Space

RANDOMIZE_TAG = 0xD4A3
OVERLOADED = (
    "the physics needed more substeps than its cap allows, so contacts were not resolved; "
    "use smaller actions, a lower contact_stiffness or a higher max_substeps"
)


def _as_kept(names: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(checks.choice("keep", name, KEEPABLE) for name in checks.names(names))


def _all_of(kind: type, given: Any) -> tuple:
    parts = listed(given)
    for part in parts:
        if not isinstance(part, kind):
            raise ValueError(
                f"each of the {kind.__name__.lower()}s must be a {kind.__name__}, got {part!r}"
            )
    return parts


class Env(Part):
    """An environment whose state is passed around. `make`, `SwarmEnv` and `GridEnv` build one."""

    layout: Layout
    dynamics: Dynamics = eqx.field(converter=as_dynamics)
    obs: ObsBuilder = eqx.field(converter=as_obs)
    mission: Mission = eqx.field(default_factory=Mission, converter=as_mission)
    sensors: tuple[Sensor, ...] = eqx.field(default=(), converter=partial(_all_of, Sensor))
    faults: tuple[Fault, ...] = eqx.field(default=(), converter=partial(_all_of, Fault))
    maps: CellMaps | None = None
    channel: Any = offering("channel", "deliver(world, outbox, state, key)", None)
    keep: tuple[str, ...] = eqx.field(default=(), converter=_as_kept, static=True)
    """Which of `seen_by` and `comm_graph` the world holds although no part requires them."""
    randomization: Randomization | None = None
    recipe: Recipe | None = eqx.field(default=None, converter=lambda _: None)
    """Attached by `make`. Construction drops it: after `dataclasses.replace` it would be untrue."""

    def __check_init__(self) -> None:
        check_assembly(self)

    # Playing

    def reset(self, key: PRNGKeyArray) -> tuple[Float[Array, "N ..."], World]:
        """The first observation and world of an episode."""
        return _reset(self, key)

    def step(self, world: World, action: Any, key: PRNGKeyArray) -> Step:
        """One action: `(obs, world, reward, done, info)`. It never resets."""
        return _step(self, world, self.parse_action(world, action), key)

    def play(self, world: World, action: Any, key: PRNGKeyArray) -> Step:
        """`step` as every tool calls it: a group that is past its own time limit idles too."""
        action = self.parse_action(world, action)
        return _step(self, endings.retire_the_done(world), action, key)

    def parse_action(self, world: World, action: Any) -> Array:
        """`action` as an array, once it and `world` are known to suit this environment."""
        if not isinstance(world, World):
            raise ValueError(
                f"step needs a World, got {type(world).__name__}; "
                "start with obs, world = env.reset(key)"
            )
        if world.group.shape != (self.n_agents,):
            raise ValueError(
                f"step needs one world of {self.n_agents} agents, got shape {world.group.shape}; "
                "use a world from this environment's reset, and step a batch with jax.vmap"
            )
        if world.left_out:
            raise ValueError(
                f"this world was recorded without its {' and '.join(world.left_out)}, so it cannot "
                'be stepped; record it with rollout(..., keep="all")'
            )
        return self.action_space.parse(action, self.n_agents)

    def init(self, key: PRNGKeyArray) -> World:
        """A new world, not yet sensed."""
        if self.randomization is None:
            return stages.build(self, key)
        values = self.randomization.draw(jax.random.fold_in(key, RANDOMIZE_TAG))
        return stages.build(self.randomization.apply(self, values), key).replace(randomized=values)

    def begin(self, world: World, key: PRNGKeyArray) -> tuple[Float[Array, "N ..."], World]:
        """Sense a new or rearranged world, and start its maps and stateful terms from there."""
        env = self.drawn(world)
        obs, world = stages.begin(env, world, key)
        if obs.dtype == jnp.uint8 and len(env.mission.observe(world, world.mission)):
            raise ValueError(
                "the mission adds numbers of its own to the observations, which uint8 cannot "
                "hold; use float32 planes"
            )
        return obs, world

    def advance(
        self,
        world: World,
        action: Array,
        n_frames: int | None = None,
        key: PRNGKeyArray | None = None,
    ) -> World:
        """Move the bodies, for one action or for `n_frames`. Nothing is sensed, paid or ended."""
        key = jax.random.key(0) if key is None else key
        return stages.advance(self.drawn(world), world, action, key, n_frames)

    def drawn(self, world: World) -> Env:
        """This environment, with the values that `randomize` drew for the episode of `world`."""
        return self.randomization.apply(self, world.randomized) if self.randomization else self

    # Looking at a world

    def context(self, prev: World, world: World, key: PRNGKeyArray | None = None) -> StepCtx:
        """The ctx for the step from `prev` to `world`, with no action yet."""
        return stages.context(self.drawn(world), prev, world, key)

    def central_obs(self, world: World) -> Float[Array, "..."] | None:
        """The view for a central critic, if the observation builder has one."""
        return self.drawn(world).obs.central_obs(world, self.context(world, world))

    def action_mask(self, world: World) -> Bool[Array, "N A"] | None:
        """Which discrete actions are of use; None for continuous actions."""
        moves = self.dynamics.action_mask(world)
        if moves is None:
            return None
        mask = jnp.pad(moves, ((0, 0), (0, self.mission.extra_actions)), constant_values=True)
        return self.mission.action_mask(world, mask, world.mission)

    def metrics(self, world: World) -> dict[str, Float[Array, ""]]:
        """The mission's metrics for a world at rest, such as the first."""
        return self.drawn(world).mission.metrics(world, self.context(world, world), world.mission)

    def coverage(self, world: World) -> Float[Array, ""]:
        """The share of the objectives that is covered; of the free cells, if it is about those."""
        return free_coverage(world) if self._covers_cells else objective_coverage(world)

    def potential(self, world: World) -> Float[Array, " N"]:
        """Φ, whose change the reward pays; zeros if it pays no such thing."""
        return self.drawn(world).mission.paid_potential(world)

    def guidance(self, prev: World, world: World) -> Float[Array, " N"] | None:
        """The mission's further reward for a trainer, if it has one."""
        env = self.drawn(world)
        if not env.mission.guides:
            return None
        return env.mission.training_guidance(prev, world, env.sensors_by_field)

    def annotations(self, world: World) -> tuple:
        """What the mission wants drawn."""
        return self.drawn(world).mission.annotations(world, world.mission)

    # Declarations

    @property
    def n_agents(self) -> int:
        """How many agents there are, the absent included."""
        return self.layout.n_agents

    @property
    def n_groups(self) -> int:
        """How many groups the agents can form."""
        return count_groups(self.mission, self.n_agents)

    @property
    def horizon(self) -> int | None:
        """The most actions in an episode, by whichever clock; None if there is no limit."""
        limits = [n for n in (self.mission.horizon, self.dynamics.horizon) if n is not None]
        return jnp.min(jnp.array(limits)) if checks.is_traced(limits) else min(limits, default=None)  # type: ignore[return-value]

    @property
    def headline(self) -> str | None:
        """The name of the metric to show to people, if there is one."""
        names = eqx.filter_eval_shape(_first_metrics, self)
        if self.mission.headline is not None:
            return checks.choice("headline metric", self.mission.headline, names)
        if self._covers_cells:
            return "coverage_free" if "coverage_free" in names else None
        name = "objective_coverage" if self.layout.is_grid and self.maps else "coverage"
        return name if name in names and self.layout.n_objectives else None

    @property
    def action_space(self) -> Space:
        """One agent's actions."""
        space = self.dynamics.action_space
        if isinstance(space, Discrete):
            return Discrete(space.n + self.mission.extra_actions)
        return space

    @property
    def n_actions(self) -> int | None:
        """How many actions there are, if they are discrete."""
        return getattr(self.action_space, "n", None)

    @property
    def observation_space(self) -> Box:
        """One agent's observations. Finding their shape traces a reset, so keep the result."""
        obs, world = eqx.filter_eval_shape(_reset, self, jax.random.key(0))
        own = eqx.filter_eval_shape(_own_obs, self, world).shape[1:]
        low, high = np.zeros(obs.shape[1:]), np.ones(obs.shape[1:])
        low[: own[0]], high[: own[0]] = self.obs.limits(own)
        if world.absent is not None:  # they see zeros
            low, high = low.clip(max=0), high.clip(min=0)
        return Box(low, high, obs.shape[1:])

    @property
    def requires(self) -> frozenset[str]:
        """The ctx fields that are computed in each step, and the optional arrays of the world."""
        fields = requirements(self.obs, self.mission, self.topology).union(self.keep)
        if self.radio is not None:
            fields = fields.union(KEEPABLE if self.shares_maps else ["comm_graph"])
        return with_dependencies(fields)

    @property
    def _covers_cells(self) -> bool:
        seeks, has_no_other = (
            self.mission.seeks,
            self.layout.is_grid or not self.layout.n_objectives,
        )
        return self.maps is not None and "objectives" not in seeks and bool(seeks or has_no_other)

    # The parts, by their everyday names

    @property
    def unwrapped(self) -> Env:
        """This environment itself, also when asked through an `AutoReset`."""
        return self

    @property
    def sensors_by_field(self) -> dict[str, Any]:
        return with_lidar(self.sensors)

    @property
    def lidar(self) -> Lidar:
        return self.sensors_by_field["scan"]

    @property
    def topology(self) -> Any:
        return getattr(self.channel, "topology", None)

    @property
    def radio(self) -> Any:
        """The channel, or None if it carries nothing."""
        return None if type(self.channel) is NullChannel else self.channel

    @property
    def shares_maps(self) -> bool:
        return self.radio is not None and getattr(self.radio, "carries_maps", True)

    @property
    def grid_h(self) -> int:
        return self._cells.shape[0]

    @property
    def grid_w(self) -> int:
        return self._cells.shape[1]

    @property
    def _cells(self) -> Lattice:
        if self.layout.lattice is None:
            raise AttributeError("this environment has no cells; use discretize(env)")
        return self.layout.lattice

    terrain = property(lambda self: unheld(self.layout.terrain))
    spawn = property(lambda self: unheld(self.layout.spawn))
    cover_r = property(lambda self: (self.maps or CellMaps()).cover_r)
    wall_sense_r = property(lambda self: (self.maps or CellMaps()).wall_sense_r)
    sense_free = property(lambda self: (self.maps or CellMaps()).sense_free)

    # Other environments like it

    def with_horizon(self, n_actions: int | None) -> Env:
        """This environment, with one time limit in place of all that it had. It has no spec."""
        mission = self.mission.with_limit(lambda _: n_actions)
        return patched(self, dynamics=self.dynamics.without_limit(), mission=mission, recipe=None)

    def spec(self) -> dict[str, Any]:
        """The recipe's name and every setting. It is JSON data if all its parts are built in."""
        return {"recipe": self._recipe().name, **encode(self._recipe().settings())}

    def replace(self, **changes: Any) -> Env:
        """The same recipe, with some settings changed."""
        return self._recipe().remake(**changes)

    def _recipe(self) -> Recipe:
        if self.recipe is None:
            raise ValueError(
                "this environment was not made by name, or has been changed since; "
                "write a function that builds it, then use register_env and make"
            )
        return self.recipe


@eqx.filter_jit
@unsplit
def _reset(env: Env, key: PRNGKeyArray) -> tuple[Float[Array, "N ..."], World]:
    return env.begin(env.init(key), key)


@eqx.filter_jit
@unsplit
def _step(env: Env, world: World, action: Array, key: PRNGKeyArray) -> Step:
    start = world.unlatched()
    return stages.act(env.drawn(world), start, start, action, key, None)[1]


@eqx.filter_jit
@unsplit
def _first_metrics(env: Env) -> dict[str, Array]:
    return env.metrics(_reset(env, jax.random.key(0))[1])


def _own_obs(env: Env, world: World) -> Float[Array, "N ..."]:
    return env.obs.agent_obs(world, env.context(world, world))
