"""A continuous swarm seen as cells, so that grid missions, radios and observations run on it."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from swarmsim import checks
from swarmsim.cell_maps import CellMaps
from swarmsim.env import Env
from swarmsim.envs.registry import make, make_from
from swarmsim.missions import Mission
from swarmsim.motion.collision import SequentialClaim
from swarmsim.motion.driven import DrivenDynamics
from swarmsim.motion.servo import RollerDynamics
from swarmsim.recipe import Recipe
from swarmsim.worldgen.cells import with_cells

RECIPE = "discretized"


def discretize(env: Env, **settings: Any) -> Env:
    """`env`, a roller or a navigator, with cells laid over its arena.

    Settings that are left out stay as `env` has them:

    - `mission`, `channel`, `obs`, `terrain`, `spawn`, `cover_r`, `wall_sense_r`, `sense_free` and
      `keep` are those of `GridEnv`.
    - `cell_size` is in length units.
    - `actions="native"` keeps the torques or forces. `"cells"` takes the five grid moves, which
      the `collision` rule resolves.
    """
    if not isinstance(env, Env):
        raise ValueError(
            f'discretize takes an Env such as make("swarmRoller"), got {type(env).__name__}'
        )
    if env.recipe is None:
        return discretized(**checks.arguments("discretize", discretized, {**settings, "env": env}))
    spec = {"recipe": env.recipe.name, **env.recipe.settings()}
    return Recipe.cook(RECIPE, discretized, {**settings, "env": spec})


def discretized(
    *,
    env: str | Mapping[str, Any] | Env = "swarmRoller",
    mission: Mission | None = None,
    channel: Any = None,
    obs: Any = None,
    cell_size: float | None = None,
    actions: str = "native",
    collision: Any = None,
    terrain: Any = None,
    spawn: Any = None,
    cover_r: int = 0,
    wall_sense_r: int = 0,
    sense_free: bool = False,
    keep: str | Iterable[str] = (),
) -> Env:
    """A continuous swarm, given by name or spec, seen as cells."""
    if not isinstance(env, Env):
        env = make(env) if isinstance(env, str) else make_from(env)
    driven = env.dynamics
    if not isinstance(driven, DrivenDynamics):
        raise ValueError(
            "this environment already moves between cells; discretize a continuous one"
        )
    by_cells = checks.choice("actions", actions, ("native", "cells")) == "cells"
    if collision is not None and not by_cells:
        raise ValueError('a collision rule resolves moves between cells; add actions="cells"')

    layout = with_cells(env.layout, cell_size, terrain, spawn, on_centers=by_cells)
    changes = {"mission": mission, "channel": channel, "obs": obs}
    if by_cells:
        assert layout.lattice is not None
        rule = collision or SequentialClaim()
        changes["dynamics"] = RollerDynamics(rule, layout.lattice.cell_size, driven.physics)
        changes["mission"] = mission or _with_time_limit(env.mission, driven)
    return dataclasses.replace(
        env,
        layout=layout,
        maps=CellMaps(cover_r, wall_sense_r, sense_free),
        keep=checks.names(keep),
        **{name: part for name, part in changes.items() if part is not None},
    )


def _with_time_limit(mission: Mission, driven: DrivenDynamics) -> Mission:
    """A cell move takes thousands of frames, so the frame limit carries over in actions."""
    if driven.max_frames is None or mission.max_steps is not None:
        return mission
    return mission.replace(max_steps=math.ceil(driven.max_frames / driven.n_frames))
