"""Contacts are resolved at any size, mass, step and stiffness, or the world says that they are not.

Every setting is an array, so the cases of one test share their compiled code.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import KEY, lattice

import swarmsim as ss

N = 16


def arena(name="swarmNavigator", radius=1.0, mass=1.0, n=N, **settings):
    """A box of 14 of the largest radii, with the bodies on a lattice."""
    size = np.max(radius)
    sizes = {"radius": np.full(n, radius), "mass": np.full(n, mass), "box_size": 2 * size}
    env = ss.make(
        name, N=n, num_objectives=0, max_steps=None, box_padding=12 * size, **sizes | settings
    )
    return env, ss.place(env.init(KEY), pos=size * (lattice(n, 3.0) - 3.5))


@jax.jit
def play(env, world, actions):
    """After each action: the energy, the deepest overlap, and the world."""

    def act(world, action):
        world = env.advance(world, action)
        return world, (ss.energy(env, world), ss.largest_overlap(env, world), world)

    return jax.lax.scan(act, world, actions)[1]


def held(action, n_actions=100):
    return np.broadcast_to(np.float32(action), (n_actions, N, np.shape(action)[-1]))


def draw(seed):
    """A team and its clock. Every other one is mixed."""
    rng = np.random.default_rng(seed)
    radius, mass, dt = np.exp(rng.uniform(*np.log([[0.01, 0.01, 0.0005], [10, 1000, 0.01]])))
    mixed = seed % 2
    radius, mass = radius * 2 ** (mixed * rng.random(N)), mass * 8 ** (mixed * rng.random(N))
    return rng, {"radius": radius, "mass": mass, "dt": dt}


def assert_inside(worlds):
    body, (low, high) = worlds.body, worlds.bounds[0]
    room = np.minimum(body.center[..., :2] - low, high - body.center[..., :2]).min(-1)
    assert (room > 0.999 * body.radius).all()
    assert not worlds.overloaded.any()


SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 24))]


@pytest.mark.parametrize("explicit", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_drag_free_gas_keeps_its_energy(seed, explicit):
    rng, team = draw(seed)
    if explicit:
        team["contact_stiffness"] = team["mass"].min() / team["dt"] ** 2 * 10 ** rng.uniform(-2, 1)
    env, world = arena(friction=0.0, **team)
    speed = team["radius"].min() / team["dt"] * 10 ** rng.uniform(-3, -1.5)
    world = ss.place(world, vel=speed * rng.normal(size=(N, 2)))
    energy, overlap, worlds = play(env, world, held([0, 0], 500))
    np.testing.assert_allclose(energy, ss.energy(env, world), rtol=0.03)
    assert explicit or overlap.max() < 0.1 * team["radius"].min()
    assert_inside(worlds)


@pytest.mark.parametrize(
    "name",
    [
        "swarmNavigator",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("swarmRoller", "swarmDiffDrive")),
    ],
)
@pytest.mark.parametrize("seed", SEEDS)
def test_legal_actions_leave_little_overlap(seed, name):
    rng, team = draw(seed)
    fixed = {"max_wheel_speed": 2.0} if name == "swarmDiffDrive" else {}
    env, world = arena(name, gravity=9.81, **team | fixed)
    # The largest actions, held for long enough to pile up: alike for all, and then each its own.
    signs = rng.choice([-2, 2], (10, N, *env.action_space.shape)).astype("f")
    signs[:5] = signs[:5, :1]
    _, overlap, worlds = play(env, world, signs.repeat(10, 0))
    assert overlap.max() < 0.1 * team["radius"].min()
    assert_inside(worlds)


def test_small_robots_that_meet_head_on_do_not_pass():
    env, world = arena(radius=0.035)
    west = lattice(N, 1)[:, :1] < 2
    worlds = play(env, world, held(np.where(west, [2, 0], [-2, 0])))[2]
    x = np.asarray(worlds.body.center[:10, :, 0]).reshape(10, 4, 4)
    assert (np.diff(x, axis=1) > 1.9 * 0.035).all()


@pytest.mark.parametrize(("force", "overloaded"), [(1e4, False), (1e38, True)])
def test_a_huge_force_is_resolved_or_flagged(force, overloaded):
    env, world = arena()
    advance, push = jax.jit(ss.Env.advance), np.tile(np.float32([force, -force]), (N, 1))
    world = advance(env, world, push)
    assert abs(world.body.center[:, :2] - 1).max() < 6.001
    assert ss.largest_overlap(env, world) < 0.1
    assert advance(env, ss.place(world, vel=0 * push), 0 * push).overloaded == overloaded


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swarmNavigator", "swarmRoller", "swarmDiffDrive"])
@pytest.mark.parametrize("size", [1e4, 1e38])
def test_no_action_takes_a_body_through_a_wall(name, size):
    env = ss.make(name, N=4, num_objectives=0, map=4 * ["...#..."], max_substeps=256)
    world = ss.place(env.reset(KEY)[1], pos=lattice(4, 3.0) + 2)
    for _ in range(4):
        action = np.full((4, *env.action_space.shape), size, "f")
        obs, world, _, _, info = env.step(world, action, KEY)
        assert np.isfinite(obs).all()
        assert world.body.center[:, 0].max() < 8.01
    assert info["overloaded"] or size < 1e38


@pytest.mark.slow
def test_traced_masses_need_no_check():
    def top_speed(mass):
        env = ss.make("swarmNavigator", N=N, num_objectives=0, mass=mass, contact_stiffness=2e5)
        body = ss.rollout(env, ss.random_policy, 30, KEY, record="world")["world"].body
        return jnp.linalg.norm(body.velocity, axis=-1).max()

    assert (jax.vmap(top_speed)(np.array([0.01, 0.1, 1.0])) < 30).all()  # twice the terminal speed


def test_the_default_spring_is_ten_thousand_and_takes_whole_frames():
    env, world = arena()
    world = ss.place(world, pos=world.body.center.at[1, 1].add(-1.02))
    assert ss.energy(env, world) == pytest.approx(1e4 * 0.02**2 / 2, rel=1e-3)
    assert (play(env, world, held([0.1, 0]))[2].pace.substeps == 1).all()
