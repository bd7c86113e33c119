"""Wall cells stop bodies of any size, and keep their energy."""

import jax
import numpy as np
import pytest
from geometry import clearance
from support import KEY, at_height, lattice

import swarmsim as ss
from swarmsim.physics import walls

N = 24


def walled(rows):
    return ss.make("swarmRoller", N=N, num_objectives=4, map=rows, max_steps=10**9)


DIVIDED = walled(8 * ["......#..."])
PILLARS = walled(4 * ["..........", ".#..##..#."])


@jax.jit
def roll(env, world, torque):
    def act(world, _):
        world = env.advance(world, torque)
        return world, world

    return jax.lax.scan(act, world, length=300)[1]


@pytest.mark.slow
def test_a_crowd_pressed_against_a_thin_wall_does_not_pass():
    world = ss.place(DIVIDED.init(KEY), pos=at_height(lattice(N, 2.3) + 3))
    worlds = roll(DIVIDED, world, np.float32(N * [[0, 2, 0]]))
    assert 17 - 1e-2 < worlds.body.center[..., 0].max() < 17 + 1e-4


def gases_among_pillars(speed, **settings):
    env = PILLARS.replace(friction=0.0, floor_friction=0.0, **settings)
    for heading in np.random.default_rng(0).uniform(0, 2 * np.pi, (12, N)):
        vel = speed * np.column_stack([np.cos(heading), np.sin(heading), 0 * heading])
        yield roll(env, ss.place(env.init(KEY), vel=vel), np.zeros((N, 3), np.float32))


@pytest.mark.parametrize("speed", [2, 50])
def test_nobody_enters_a_wall_or_its_corner(speed):
    for worlds in gases_among_pillars(speed):
        assert clearance(worlds, worlds.body.center).min() > 1 - 1e-4


# At speed 50 the springs between peers do not keep energy, so only the walls are tried there.
@pytest.mark.parametrize(("speed", "stiffness", "error"), [(2, 1e4, 0.02), (50, 0.0, 1e-3)])
@pytest.mark.slow
def test_walls_keep_energy(speed, stiffness, error):
    for worlds in gases_among_pillars(speed, contact_stiffness=stiffness):
        assert (worlds.body.velocity[-1] ** 2).sum() == pytest.approx(N * speed**2, rel=error)


@pytest.mark.slow
def test_each_environment_of_a_batch_has_its_own_walls_and_starts_outside_them():
    env = ss.make("swarmNavigator", N=6, num_objectives=6, terrain=ss.RandomWalls(60))
    keys = jax.random.split(KEY, (2, 2))

    def run(key):
        return ss.rollout(env, ss.random_policy, 20, key, record=("obs", "world"))

    batch = jax.vmap(jax.vmap(run))(keys)
    for index in np.ndindex(2, 2):
        alone = run(keys[index])
        np.testing.assert_allclose(batch["obs"][index], alone["obs"], atol=1e-4)
        world = jax.tree.map(lambda leaf: leaf[0], alone["world"])
        for points in (world.body.center, world.objectives):
            assert not world.wall[*world.lattice.cells(points).T].any()


def test_placing_a_body_in_a_wall_is_refused():
    pos = at_height(lattice(N, 2.3) + 3)
    pos[5, 0] = 19
    with pytest.raises(ValueError, match=r"pos\[5\] is in the wall"):
        ss.place(DIVIDED.init(KEY), pos=pos)


def fine_plan():
    """Cells of a fifth of a radius: a slanted wall of one cell with a slit, and specks."""
    wall = np.random.default_rng(0).random((80, 130)) < 0.001
    rows = np.arange(80)
    wall[rows, 70 + rows // 3] = (rows < 36) | (rows > 43)
    return wall


FINE = ss.make(
    "swarmNavigator", N=N, num_objectives=4, map=fine_plan(), cell_size=0.2, max_steps=10**9
)


@pytest.mark.parametrize("force", [2, 100])
@pytest.mark.slow
def test_bodies_many_cells_wide_are_not_pressed_through_a_slit(force):
    worlds = roll(FINE, FINE.init(KEY), np.float32(N * [[force, 0]]))
    x, y, _ = np.moveaxis(worlds.body.center, -1, 0)
    assert clearance(worlds, worlds.body.center).min() > 0.998
    assert 0 < (14 + (16 - y) / 3 - x).min() < 1.1


@pytest.mark.slow
def test_fine_walls_keep_energy():
    env = FINE.replace(friction=0.0, contact_stiffness=0.0)
    heading = np.random.default_rng(0).uniform(0, 2 * np.pi, N)
    vel = 20 * np.column_stack([np.cos(heading), np.sin(heading), 0 * heading])
    worlds = roll(env, ss.place(env.init(KEY), vel=vel), np.zeros((N, 2), np.float32))
    assert clearance(worlds, worlds.body.center).min() > 0.998
    np.testing.assert_allclose(np.linalg.norm(worlds.body.velocity[-1], axis=1), 20, rtol=1e-3)


@pytest.mark.slow
def test_a_bounce_is_the_same_at_any_resolution():
    coarse = ss.MapFile(4 * ["..........", ".#..##..#."]).cells
    heading = np.random.default_rng(0).uniform(0, 2 * np.pi, N)
    vel = np.column_stack([np.cos(heading), np.sin(heading), 0 * heading])
    pos, ends = PILLARS.init(KEY).body.center, []
    for split in 1, 20:
        cells = np.kron(coarse, np.ones((split, split), bool))
        free = {"friction": 0.0, "floor_friction": 0.0, "contact_stiffness": 0.0}
        env = PILLARS.replace(map=cells, cell_size=3 / split, **free)
        worlds = roll(env, ss.place(env.init(KEY), pos=pos, vel=vel), np.zeros((N, 3), np.float32))
        ends.append(worlds.body.center[80])
    np.testing.assert_allclose(*ends, atol=0.01)


@pytest.mark.slow
def test_looking_for_walls_in_blocks_changes_nothing(monkeypatch):
    env = ss.make("swarmNavigator", N=150, box_size=60, terrain=ss.RandomWalls(120))
    world = ss.place(env.init(KEY), vel=3 * jax.random.normal(KEY, (150, 3)) * np.array([1, 1, 0]))

    def act(world, _):
        moved = env.advance(world, np.zeros((150, 2)))
        return moved, (world, moved.body.center)

    _, (starts, centers) = jax.lax.scan(act, world, length=10)
    monkeypatch.setattr(walls, "LOOKING_TOGETHER", 150)
    jax.clear_caches()
    _, (_, together) = jax.jit(jax.vmap(act))(starts, None)
    jax.clear_caches()
    np.testing.assert_allclose(centers, together, atol=1e-3)
