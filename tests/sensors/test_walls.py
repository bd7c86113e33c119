"""Sight among walls, against brute force on random maps."""

import jax
import numpy as np
import pytest
from geometry import first_hit, headings, random_world, squares, unit, visible
from support import KEY, assert_trees_equal, at_height

import swarmsim as ss
from swarmsim.world import in_sight

scan_of = jax.jit(ss.Lidar.scan)
slow = pytest.mark.slow


def nearest_in_bins(world, offset, counts, rays, reach):
    """(rays, N) from the offsets (N, targets, 2) that count."""
    bearing = np.arctan2(offset[..., 1], offset[..., 0]) - headings(world)[:, None]
    bins = np.floor((bearing + np.pi) * rays / (2 * np.pi) + 1e-9).astype(int) % rays
    nearest = np.full((rays, world.n_agents), float(reach))
    distance = np.where(counts, np.linalg.norm(offset, axis=-1), np.inf)
    np.minimum.at(nearest, (bins, np.arange(world.n_agents)[:, None]), distance)
    return nearest


def brute_force(world, rays, reach):
    here = np.asarray(world.body.center, float)[:, None, :2]

    def seen(targets, counts=True):
        offset = targets[:, :2] - here
        return nearest_in_bins(world, offset, counts & visible(world, targets), rays, reach)

    # A square's nearest point in a bin is its nearest of all, or else lies on an edge of the bin.
    walls = nearest_in_bins(world, here.clip(*squares(world)) - here, True, rays, reach)
    edges = headings(world)[:, None] + np.arange(rays) * 2 * np.pi / rays - np.pi
    on_edges = first_hit(world, here, unit(edges)).T
    gaps = np.concatenate([world.bounds[0] - here, world.bounds[1] - here], 1)
    feet = (gaps[:, :, None] * np.eye(2)).reshape(-1, 4, 2)
    sides = nearest_in_bins(world, feet, True, rays, reach)
    walls = np.min([walls, on_edges, np.roll(on_edges, -1, 0), sides], 0)
    peers = seen(world.body.center, ~np.eye(world.n_agents, dtype=bool) & world.present)
    return {
        "objectives": seen(world.objectives),
        "peers": np.minimum(peers, walls),
        "is_peer": peers < walls,
        **({"objects": seen(world.objects.center)} if world.objects else {}),
    }


@pytest.mark.parametrize(
    ("rays", "scene"),
    [
        (12, {}),
        (7, {"turned": True, "objects": True, "absent": True}),
        pytest.param(1, {"turned": True}, marks=slow),
        pytest.param(3, {}, marks=slow),
        pytest.param(360, {"turned": True}, marks=slow),
        pytest.param(12, {"shape": (150, 200), "size": 0.1, "density": 0.003}, marks=slow),
        pytest.param(12, {"shape": (8, 300), "n": 400, "m": 400, "density": 0.03}, marks=slow),
    ],
)
def test_the_scan_equals_brute_force(rays, scene):
    for seed in range(2 if "n" in scene else 20):
        world = random_world(seed, **scene)
        scan = scan_of(ss.Lidar(11.0, rays), world)
        for name, wanted in brute_force(world, rays, 11.0).items():
            wrong = ~np.isclose(getattr(scan, name), wanted, atol=2e-3)
            assert wrong.sum() <= wrong.size // 2000, (seed, name)


def test_sight_equals_brute_force_in_both_directions():
    look = jax.jit(in_sight)
    for seed in range(20):
        world = random_world(seed, (12, 70), density=0.03 * (1 + seed % 4), n=20, m=20)
        here, there = np.broadcast_arrays(world.body.center[:, None, :2], world.objectives[:, :2])
        assert (look(world, here, there) == visible(world, world.objectives)).all()
        assert (look(world, there, here) == visible(world, world.objectives)).all()


def test_no_line_slips_between_cells_that_touch_at_a_corner():
    world = random_world(0, (9, 9), size=0.7).replace(wall=np.eye(9, dtype=bool))
    above, below = (
        world.lattice.centers(np.argwhere(side)) for side in (np.tri(9, k=-1).T, np.tri(9, k=-1))
    )
    assert not in_sight(world, above[:, None], below).any()
    assert in_sight(world.replace(has_walls=False), above[:, None], below).all()


@pytest.mark.slow
def test_moving_anything_behind_a_wall_changes_no_scan_or_reward():
    env = ss.make("swarmNavigator", N=2, num_objectives=2, map=7 * ["...#..."])
    start = env.reset(KEY)[1]

    @jax.jit
    def sensed(peer, objective):
        pos = at_height([[7, 5.28], [0, 0]]) + peer * np.array([[0], [1]])
        objectives = at_height([[3, 9], [0, 0]]) + objective * np.array([[0], [1]])
        _, world = env.begin(ss.place(start, pos=pos, objectives=objectives), KEY)
        step = env.step(world, np.ones((2, 2)), KEY)
        return step.obs[0], step.reward[0]

    behind = np.random.default_rng(0).uniform([13, 1, 0], [20, 20, 0], (30, 2, 3))
    obs, reward = sensed(*behind[0])
    assert (obs[-12:][4:8] > 0.8).all()  # the wall fills each bin that faces it
    assert (obs[2:14] > 0).sum() == 1 and reward != 0
    for peer, objective in behind[1:]:
        assert_trees_equal(sensed(peer, objective), (obs, reward))


@slow
def test_gradients_of_the_scan_equal_finite_differences():
    with jax.enable_x64():
        world = random_world(1, turned=True)
        world = jax.tree.map(lambda a: np.float64(a) if a.dtype == np.float32 else a, world)

        @jax.jit
        def total(by):
            body = world.body.replace(
                center=world.body.center + by * np.array([1, 0.7, 0]),
                heading=world.body.heading + by,
            )
            scan = ss.Lidar().scan(world.replace(body=body))
            return scan.peers.sum() + scan.objectives.sum()

        slope = (total(1e-7) - total(-1e-7)) / 2e-7
        np.testing.assert_allclose(jax.grad(total)(0.0), slope, rtol=1e-4)
