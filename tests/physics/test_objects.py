"""Passive objects, and agents that are absent."""

import jax
import numpy as np
import pytest
from support import KEY, assert_trees_equal, distances, lattice

import swarmsim as ss

SLOW = pytest.mark.slow


@jax.jit(static_argnums=3)
def hold(env, world, action, n_actions):
    return jax.lax.scan(lambda w, _: (env.advance(w, action),) * 2, world, length=n_actions)[1]


def with_one(name="swarmNavigator", **settings):
    one = {"num_objects": 1, "object_radius": 2.0, "object_mass": 4.0, "friction": 0.0}
    env = ss.make(name, N=1, num_objectives=1, box_size=100.0, max_steps=None, **one | settings)
    return env, ss.place(env.init(KEY), pos=[[20, 20]], objects=[[23, 20]])


@pytest.mark.parametrize("force", [1.5, 2.0])
@pytest.mark.slow
def test_a_puck_moves_only_above_its_threshold(force):
    env, world = with_one()
    world = ss.place(world, pos=[[20 + min(force, 1.6) / 1e4, 20]])  # already leaning on it
    end = hold(env, world, np.float32([[force, 0]]), 50).objects
    travelled = max(force - 0.4 * 4, 0) / 5 * 5**2 / 2
    np.testing.assert_allclose(end.center[-1, 0], [23 + travelled, 20, 2], atol=0.01 * travelled)


@pytest.mark.slow
def test_a_thrown_puck_stops_where_friction_says():
    env, world = with_one()
    end = hold(env, ss.place(world, object_vel=[[0.6, 0.8]]), np.zeros((1, 2), "f"), 50).objects
    np.testing.assert_allclose(end.center[-1, 0, :2], [23.75, 21], atol=0.002)
    assert not end.velocity[-1].any()


@SLOW
@pytest.mark.parametrize("name", ["swarmNavigator", "swarmRoller"])
def test_a_thrown_ball_rolls_on_at_five_sevenths(name):
    env, world = with_one(name, object_shape="sphere")
    end = hold(env, ss.place(world, object_vel=[[1, 0]]), env.action_space.idle(1), 50).objects
    np.testing.assert_allclose([end.velocity[-1, 0, 0], 2 * end.spin[-1, 0, 1]], 5 / 7, rtol=1e-4)


@SLOW
def test_a_sphere_meets_a_puck_side_on():
    env, world = with_one("swarmRoller", floor_friction=0.0, object_friction=0.0)
    worlds = hold(env, ss.place(world, pos=[[19, 20]], vel=[[1, 0]]), np.zeros((1, 3), "f"), 50)
    np.testing.assert_allclose(worlds.objects.velocity[-1], [[0.4, 0, 0]], atol=0.003)
    np.testing.assert_allclose(ss.momentum(env, worlds), np.tile([1, 0, 0], (50, 1)), atol=1e-5)
    np.testing.assert_allclose(ss.energy(env, worlds), 0.5, rtol=0.02)


# The largest scene uses a cell list. Each payload has more grains round it than a list has rows.
@SLOW
@pytest.mark.parametrize(
    ("name", "grains", "settings"),
    [
        ("swarmNavigator", 100, {}),
        ("swarmRoller", 100, {"object_shape": "sphere", "contact_friction": 0.3}),
        ("swarmDiffDrive", 400, {"contact_friction": 0.3, "contact_restitution": 0.5}),
    ],
)
def test_the_colliders_agree_on_a_payload_among_grains(name, grains, settings):
    ring = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    around = 10 + 3.21 * np.column_stack([np.cos(ring), np.sin(ring)])
    pos = np.concatenate([[[10, 10]], around, lattice(grains - 40, 0.45) + np.array([14, 2])])
    vel = np.random.default_rng(0).normal(0, 0.5, pos.shape)
    ends = []
    for collider in ("neighbor_list", "all_pairs"):
        sizes = {"num_objects": grains + 1, "object_radius": [3.0] + grains * [0.2]}
        env = ss.make(name, N=2, num_objectives=0, collider=collider, **sizes | settings)
        world = ss.place(env.init(KEY), pos=[[0, 0], [18, 0.7]], objects=pos, object_vel=vel)
        world = ss.place(world, vel=[[0, 0], [0, 2]])
        ends.append(hold(env, world, env.action_space.idle(2), 2).objects)
    assert abs(ends[0].velocity[-1, 0, :2] - vel[0]).max() > 0.01
    np.testing.assert_allclose(ends[0].center, ends[1].center, atol=2e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"num_objects": 200, "object_radius": [4.0, 2.0] + 198 * [0.3]},
        pytest.param({"num_objects": 30, "map": 4 * ["....#...#.", "........##"]}, marks=SLOW),
    ],
)
def test_objects_start_clear_of_everything(settings):
    env = ss.make("swarmNavigator", N=8, num_objectives=0, **settings)
    for seed in range(3):
        world = jax.jit(ss.Env.init)(env, jax.random.key(seed))
        both = (world.body, world.objects)
        center = np.concatenate([body.center[:, :2] for body in both])
        radius = np.concatenate([body.radius for body in both])
        assert (distances(center) > radius + radius[:, None] - 1e-4).all()
        room = np.minimum(center - world.bounds[0], world.bounds[1] - center).min(1)
        if world.has_walls:
            row, col = np.nonzero(world.wall)
            low = 3.0 * np.column_stack([col, len(world.wall) - 1 - row])
            offset = center[:, None] - center[:, None].clip(low, low + 3)
            room = np.minimum(room, np.linalg.norm(offset, axis=-1).min(1))
        assert (room > radius - 1e-4).all()


def test_a_place_without_a_height_is_on_the_floor():
    env, world = with_one()
    for flat in ([[5, 6]], [[5, 6, 0]]):
        placed = ss.place(world, pos=flat, objectives=flat, objects=np.add(flat, 0) * 2)
        assert placed.body.center.tolist() == placed.objectives.tolist() == [[5, 6, 1]]
        assert placed.objects.center.tolist() == [[10, 12, 2]]
    with pytest.raises(ValueError, match=r"objects\[0\] .* outside the arena"):
        ss.place(world, objects=[[-50, 0]])
    with pytest.raises(ValueError, match="no objects to place"):
        ss.place(world.replace(objects=None), objects=[[5, 5]])
    with pytest.raises(ValueError, match="one per object"):
        env.replace(object_mass=[1, 2])


@SLOW
@pytest.mark.parametrize(
    ("n", "collider"), [(9, "all_pairs"), (9, "neighbor_list"), (400, "neighbor_list")]
)
def test_an_absent_agent_changes_nothing(n, collider):
    rng = np.random.default_rng(0)
    pos, vel, push = lattice(n, 2.2), *rng.normal(size=(2, n, 2)).astype("f")
    pos[-1], vel[-1] = pos[0] + 0.5, 100
    radius, mass = np.ones((2, n))
    radius[-1] = mass[-1] = 0.1
    ends = []
    for k in (n, n - 1):
        sizes = {"radius": radius[:k], "mass": mass[:k], "box_padding": 100.0}
        env = ss.make("swarmNavigator", N=k, num_objectives=0, collider=collider, **sizes)
        world = ss.place(env.init(KEY), pos=pos[:k], vel=vel[:k])
        world = world.replace(absent=np.arange(k) == n - 1) if k == n else world
        worlds = hold(env, world, push[:k], 3)
        ends.append((worlds.body.center[:, : n - 1], worlds.pace, ss.energy(env, worlds) / n))
        assert k < n or (worlds.body.center[:, -1] == world.body.center[-1]).all()
    assert_trees_equal(*ends, atol=1e-4)
