"""How an episode starts: the arena, its walls, and where agents and objectives appear."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from swarmsim.base import checks, memory
from swarmsim.base.parts import Part, hold, offering, patched, unheld, whole
from swarmsim.world.floor import Floor
from swarmsim.world.lattice import Lattice, tally
from swarmsim.world.map_file import MapFile
from swarmsim.world.spawns import FixedSpawn
from swarmsim.world.starts import Grade, barred, clearance, fitting, grade_cells
from swarmsim.world.state import Body, World
from swarmsim.world.terrain import OpenTerrain, RandomWalls, Terrain

MAX_BODIES = 10_000_000
MAX_CELLS = 2**31 - 1
BYTES_PER_CELL = 24  # the maps, twice, and the scores from which cells are drawn
OBJECTIVES_TAG = 0x0B1EC7


class Layout(Part):
    """Builds the first world of an episode.

    A spawn offers `points(key, bounds, n, radius)` in coordinates, or `positions(key, wall, n)`
    in cells, where `wall` marks the cells not to start on. A terrain offers `walls(key, h, w)`.
    """

    bounds: Float[Array, "2 2"] | np.ndarray
    spawn: Any = eqx.field(converter=hold)
    objective_spawn: Any = eqx.field(converter=hold)
    n_agents: int = whole("n_agents", 1, at_least=1, at_most=MAX_BODIES)
    n_objectives: int = whole("num_objectives", 0, at_most=MAX_BODIES)
    radius: checks.Coefficient = 1.0
    mass: checks.Coefficient = 1.0
    is_grid: bool = eqx.field(default=False, static=True)
    lattice: Lattice | None = None
    terrain: Any = offering("terrain", "walls(key, h, w)", None)
    floor: Floor | None = None
    """For bodies that move freely among walls. Without it, any free cell will do as a start."""

    def __post_init__(self) -> None:
        self.radius = per_agent("radius", self.radius, self.n_agents)
        self.mass = per_agent("mass", self.mass, self.n_agents)

    def __check_init__(self) -> None:
        for spawn, _, what in self._spawns():
            in_cells = self.lattice is not None and hasattr(spawn, "positions")
            if isinstance(unheld(spawn), type) or not (in_cells or hasattr(spawn, "points")):
                raise ValueError(
                    f"the spawn of {what} must be an object with a method points(key, bounds, n, "
                    f"radius) or, in a world with cells, positions(key, wall, n); got {spawn!r}"
                )
        if self.lattice is not None:
            self._check_room(*self.lattice.shape)

    def _spawns(self) -> list[tuple[Any, int, str]]:
        both = [
            (self.spawn, self.n_agents, "agents"),
            (self.objective_spawn, self.n_objectives, "objectives"),
        ]
        return [(spawn, n, what) for spawn, n, what in both if n]

    def _check_room(self, h: int, w: int) -> None:
        """Refuse a start that would put a body in a wall."""
        grid = f"a {h}×{w} grid"
        memory.check_fits(grid, {"its maps": BYTES_PER_CELL * h * w}, "use a smaller grid")
        checks.count("the number of cells", h * w, at_most=MAX_CELLS)
        terrain = self.terrain or OpenTerrain()
        if checks.is_traced(terrain):
            return
        if not isinstance(terrain, Terrain):  # one draw stands for all
            with jax.ensure_compile_time_eval():
                terrain = MapFile(terrain.walls(jax.random.key(0), h, w))
        free = h * w - terrain.count(h, w)
        if self.floor is not None and not checks.is_traced(self):
            self._check_floor(self.floor, terrain, h, w)
        for spawn, n, what in self._spawns():
            if n > free and not hasattr(spawn, "points"):
                raise ValueError(
                    f"{n:,} {what} do not fit on the {free:,} free cells of {grid}; "
                    f"use fewer {what} or obstacles, or a larger grid"
                )
            if isinstance(spawn, FixedSpawn):
                spawn.check(n, terrain, h, w)

    def _check_floor(self, floor: Floor, terrain: Terrain, h: int, w: int) -> None:
        """Refuse more bodies than one region holds. Of random walls, one draw stands for all."""
        assert self.lattice is not None
        radius, size = float(np.max(self.radius)), float(self.lattice.cell_size)
        if isinstance(terrain, MapFile):
            wall = np.asarray(terrain.cells)
        elif 2 * radius <= size:  # every free cell has room
            return
        else:
            with jax.ensure_compile_time_eval():
                wall = np.asarray(terrain.walls(jax.random.key(0), h, w))
        grades = grade_cells(wall, radius / size) if floor.grades is None else floor.grades
        places = int((grades > Grade.CUT_OFF).sum())
        for spawn, n, what in self._spawns():
            if isinstance(spawn, FixedSpawn):
                spawn.check(n, terrain, h, w)
                spawn.check_room(n, fitting(clearance(wall, radius / size), radius / size))
            elif n > places and not hasattr(spawn, "points"):
                raise ValueError(
                    f"{n:,} {what} do not fit on the map, whose largest connected region has room "
                    f"for {places:,} of radius {radius:g} at cell_size={size:g}; "
                    f"use {f'fewer {what}, ' * bool(places)}a smaller radius, or a larger map"
                )

    def for_any_radius(self) -> Layout:
        """This layout, with nothing worked out in advance for the size of its bodies."""
        return self if self.floor is None else patched(self, floor=Floor(self.floor.window))

    def _walls(self, key: PRNGKeyArray, h: int, w: int) -> Bool[Array, "H W"]:
        terrain, reserved = self.terrain or OpenTerrain(), jnp.zeros((h, w), bool)
        for spawn, n, _ in self._spawns():
            if isinstance(spawn, FixedSpawn):
                reserved |= tally(jnp.asarray(spawn.first(n)), (h, w)) > 0
        if type(terrain) is RandomWalls:
            return terrain.walls(key, h, w, avoid=reserved)
        return jnp.asarray(terrain.walls(key, h, w), bool) & ~reserved

    def build(self, key: PRNGKeyArray) -> World:
        terrain_key, spawn_key = jax.random.split(key)
        n = self.n_agents
        wall = None if self.lattice is None else self._walls(terrain_key, *self.lattice.shape)

        radius, mass = (jnp.full(n, value, float) for value in (self.radius, self.mass))
        # Objectives lie at the lowest centre's height, where every agent can reach them.
        floor_level = jnp.full(self.n_objectives, radius.min())
        objectives_key = jax.random.fold_in(key, OBJECTIVES_TAG)
        grades = None
        if self.floor is not None and wall is not None and self.lattice is not None:
            widest = jax.lax.stop_gradient(radius.max() / self.lattice.cell_size)
            wall = jax.lax.optimization_barrier(wall)  # as for the grades
            grades = self.floor.graded(wall, widest)

        def shut(n: int) -> Array | None:
            return wall if wall is None or grades is None else barred(grades, wall, n)

        center = self._place(self.spawn, spawn_key, shut(n), radius)
        objectives_shut = shut(self.n_objectives)
        still = jnp.zeros_like(center)
        body = Body(
            position=None if self.lattice is None else self.lattice.cells(center),  # type: ignore[arg-type]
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
            objectives=self._place(
                self.objective_spawn, objectives_key, objectives_shut, floor_level
            ),
            bounds=jnp.asarray(self.bounds, float),
            group=jnp.zeros(n, jnp.int32),
            step_count=jnp.zeros((), jnp.int32),
            frame_count=jnp.zeros((), jnp.int32),
            is_grid=self.is_grid,
            has_walls=wall is not None and type(self.terrain or OpenTerrain()) is not OpenTerrain,
            lattice=jax.tree.map(lambda leaf: jnp.asarray(leaf, float), self.lattice),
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
            points = self.lattice.centers(jnp.asarray(spawn.positions(key, wall, n)))
        if points.shape != (n, 2):
            raise ValueError(f"the spawn {spawn!r} must give shape ({n}, 2), got {points.shape}")
        return jnp.column_stack([points, height])


def per_agent(name: str, value: Any, n_agents: int) -> Array | np.ndarray:
    """A positive number for all agents, or one for each."""
    array = checks.numbers(name, value, above=0)
    if array.shape not in ((), (n_agents,)):
        raise ValueError(
            f"{name} must be one number or {n_agents}, one per agent; got shape {array.shape}"
        )
    return array
