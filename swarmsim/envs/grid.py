"""The grid world: its constructor, and the recipes built with it."""

from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np

from swarmsim.base import checks
from swarmsim.base.checks import Coefficient
from swarmsim.base.parts import listed, requirements
from swarmsim.comms import DiskTopology, GossipChannel, NullChannel
from swarmsim.core.cell_maps import CellMaps
from swarmsim.core.env import Env
from swarmsim.core.recipe import embedding
from swarmsim.core.step import KEEPABLE
from swarmsim.missions import Mission
from swarmsim.motion import GridDynamics, NoCollision, RollerDynamics, SequentialClaim, as_dynamics
from swarmsim.observations import GridObs, VectorObs
from swarmsim.observations.grid import PLANE_TYPES
from swarmsim.sensors import Lidar
from swarmsim.sensors.context import OBJECTIVE_FIELDS
from swarmsim.terms import DEFAULT_TERMS, from_shorthands
from swarmsim.world import (
    ClusterSpawn,
    Layout,
    MapFile,
    OpenTerrain,
    RandomWalls,
    ScatterSpawn,
    embed_map,
)
from swarmsim.world.cells import CELL_SIZE
from swarmsim.world.lattice import Lattice

MAX_SIDE = 1_000_000  # float32 still tells the cells' centres apart
COLLISION_RULES = {"none": NoCollision, "block": SequentialClaim}


def _side(name: str, value: Any) -> int:
    return checks.count(name, value, at_least=1, at_most=MAX_SIDE)


def _given(part: Any, default: Any) -> Any:
    return default if part is None else part


def GridEnv(
    *,
    grid_h: int = 8,
    grid_w: int = 8,
    n_agents: int = 1,
    cover_r: int = 0,
    wall_sense_r: int = 0,
    sense_free: bool = False,
    terrain: Any = None,
    spawn: Any = None,
    dynamics: Any = None,
    channel: Any = None,
    obs: Any = None,
    mission: Mission | None = None,
    num_objectives: int | None = None,
    lidar: Lidar | None = None,
    sensors: Any = (),
    faults: Any = (),
    keep: str | Iterable[str] = KEEPABLE,
) -> Env:
    """An `Env` on a grid, made of these parts. docs/grid.md lists them and their defaults.

    There is one objective per agent if a part senses objectives, unless `num_objectives` is set.
    With `keep=()`, `seen_by` and `comm_graph` exist only if a part requires them.
    """
    h, w = _side("grid_h", grid_h), _side("grid_w", grid_w)
    obs, mission = _given(obs, VectorObs()), _given(mission, Mission())
    dynamics, sensed = as_dynamics(_given(dynamics, GridDynamics())), requirements(obs, mission)
    size = checks.number("cell_size", _given(dynamics.cell_size, CELL_SIZE), above=0)
    xp = jnp if checks.is_traced(size) else np
    layout = Layout(
        bounds=xp.array([[0, 0], [w * size, h * size]]),
        lattice=Lattice((h, w), size, np.zeros(()), xp.asarray(h * size)),
        terrain=_given(terrain, OpenTerrain()),
        spawn=_given(spawn, ScatterSpawn()),
        objective_spawn=ScatterSpawn(),
        n_agents=n_agents,
        n_objectives=_given(num_objectives, n_agents if sensed & OBJECTIVE_FIELDS else 0),
        is_grid=True,
    )
    return Env(
        layout=layout,
        dynamics=dynamics,
        obs=obs,
        mission=mission,
        sensors=sensors if lidar is None else (lidar, *listed(sensors)),
        faults=faults,
        maps=CellMaps(cover_r, wall_sense_r, sense_free),
        channel=_given(channel, NullChannel()),
        keep=checks.names(keep),
    )


def _ground(h: int, w: int, n_obstacles: int, rows: Any) -> dict[str, Any]:
    """GridEnv's size and terrain. A map sets both."""
    obstacles = checks.count("n_obstacles", n_obstacles)
    if rows is None:
        return {"grid_h": h, "grid_w": w, "terrain": RandomWalls(obstacles) if obstacles else None}
    if obstacles:
        raise ValueError("a map has its own walls; drop n_obstacles, or the map")
    terrain = MapFile(rows)
    return {"grid_h": terrain.shape[0], "grid_w": terrain.shape[1], "terrain": terrain}


def _moves(rule: Any, spheres: bool) -> GridDynamics:
    return (RollerDynamics if checks.flag("spheres", spheres) else GridDynamics)(rule)


@embedding(map=embed_map)
def empty(
    *,
    grid_h: int = 8,
    grid_w: int = 8,
    n_agents: int = 1,
    n_obstacles: int = 0,
    max_steps: int | None = None,
    map: Any = None,
    spheres: bool = False,
) -> Env:
    """Agents on a bare grid, with no reward."""
    ground = _ground(grid_h, grid_w, n_obstacles, map)
    return GridEnv(
        **ground,
        n_agents=n_agents,
        dynamics=_moves(NoCollision(), spheres),
        mission=Mission(max_steps=max_steps),
    )


@embedding(map=embed_map)
def comm_coverage(
    *,
    grid: int = 16,
    n_agents: int = 4,
    comm_r: Coefficient = 5,
    cover_r: int = 0,
    sense_r: int = 1,
    n_obstacles: int = 0,
    spawn_radius: int | None = 2,
    collision: str = "none",
    delay: int = 1,
    dropout: Coefficient = 0.0,
    max_steps: int | None = None,
    terms: Any = None,
    sense_walls: bool = False,
    sense_free: bool = False,
    boundary: bool = False,
    map: Any = None,
    spheres: bool = False,
    obs_dtype: str = "float32",
) -> Env:
    """A team covers a grid while it stays in radio contact and shares its maps."""
    side, comm_r = _side("grid", grid), checks.number("comm_r", comm_r, at_least=0)
    sense_r = checks.count("sense_r", sense_r)
    senses = checks.flag("sense_walls", sense_walls) | checks.flag("sense_free", sense_free)
    channels = ["known", "own_pos", "known_walls", "neighbors", "local_frontier"]
    channels += ["occ_frontier"] * bool(sense_free) + ["boundary"] * checks.flag(
        "boundary", boundary
    )
    rule = COLLISION_RULES[checks.choice("collision", collision, COLLISION_RULES)]
    spawn = (
        None if spawn_radius is None else ClusterSpawn(checks.count("spawn_radius", spawn_radius))
    )
    return GridEnv(
        **_ground(side, side, n_obstacles, map),
        n_agents=n_agents,
        cover_r=cover_r,
        wall_sense_r=sense_r if senses else 0,
        sense_free=sense_free,
        spawn=spawn,
        dynamics=_moves(rule(), spheres),
        channel=GossipChannel(DiskTopology(comm_r), delay, dropout),
        obs=GridObs(
            tuple(channels), sense_r, dtype=checks.choice("obs_dtype", obs_dtype, PLANE_TYPES)
        ),
        mission=Mission(from_shorthands(_given(terms, DEFAULT_TERMS), comm_r), max_steps),
    )
