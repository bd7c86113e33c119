"""The ray-cast LiDAR and the neighbours against brute force, and every sensor's noise."""

import jax
import numpy as np
import pytest
from geometry import first_hit, headings, random_world, unit, visible
from support import KEY, assert_trees_equal

from swarmsim.sensors import Lidar, Neighbors, RayLidar, Surface

slow = pytest.mark.slow
EVERYTHING = {"turned": True, "objects": True, "absent": True}
CROWD = {"shape": (8, 300), "n": 400, "m": 400, "density": 0.03, **EVERYTHING}


@jax.jit
def sense(sensor, world):
    return sensor.sense(world, KEY)


def to_discs(here, direction, bodies, counts=True):
    """The lesser root of |here + t direction - center|² = radius², or 0 from inside a disc."""
    start = here[:, :, None] - bodies.center[:, :2]
    half_b, c = (start * direction[:, :, None]).sum(-1), (start**2).sum(-1) - bodies.radius**2
    with np.errstate(invalid="ignore"):
        near = np.where(c < 0, 0, -half_b - np.sqrt(half_b**2 - c))
    return np.where((near >= 0) & counts, near, np.inf).min(-1)


@pytest.mark.parametrize(
    ("rays", "view", "scene"),
    [
        (9, 4.0, EVERYTHING),
        pytest.param(360, 2 * np.pi, {}, marks=slow),
        pytest.param(12, 1.0, {"shape": (150, 200), "size": 0.1, "density": 0.003}, marks=slow),
        pytest.param(5, 6.0, CROWD, marks=slow),
    ],
)
def test_rays_equal_brute_force(rays, view, scene):
    met = set()
    for seed in range(2 if "n" in scene else 20):
        world = random_world(seed, **scene)
        here = np.asarray(world.body.center, float)[:, None, :2]
        bearings = headings(world)[:, None] + np.linspace(-view, view, 2 * rays + 1)[1::2] / 2
        direction = unit(bearings)
        with np.errstate(divide="ignore"):
            sides = ((world.bounds[:, None, None] - here) / direction).max(0).min(-1)
        others = (~np.eye(world.n_agents, dtype=bool) & world.present)[:, None]
        by_kind = [
            np.full(bearings.shape, 6.0),
            np.minimum(sides, first_hit(world, here, direction)),
            to_discs(here, direction, world.body, others),
            *([to_discs(here, direction, world.objects)] if world.objects else []),
        ]
        got = sense(RayLidar(6.0, rays, view), world)
        np.testing.assert_allclose(got.bearings, bearings, atol=1e-5)
        wrong = (abs(got.ranges - np.min(by_kind, 0)) > 2e-3) | (got.kinds != np.argmin(by_kind, 0))
        assert wrong.sum() <= wrong.size // 2000
        met.update(got.kinds.ravel().tolist())
    assert met == set(Surface) - (set() if world.objects else {Surface.OBJECT})


@pytest.mark.parametrize(
    ("through_walls", "scene"),
    [
        (False, EVERYTHING),
        pytest.param(True, {"n": 2, "m": 0}, marks=slow),
        pytest.param(False, CROWD, marks=slow),
    ],
)
def test_neighbors_equal_brute_force(through_walls, scene):
    for seed in range(1 if "n" in scene else 20):
        world = random_world(seed, **{"density": 0.05, **scene})
        body, turn = world.body, np.exp(-1j * headings(world))[:, None]
        got = sense(Neighbors(3, 12.0, through_walls), world)
        others = ~np.eye(world.n_agents, dtype=bool) & world.present
        kinds = [
            (got.peers, body.center, body.velocity, others),
            (got.objectives, world.objectives, 0 * world.objectives, True),
        ]
        if world.objects:
            kinds.append((got.objects, world.objects.center, world.objects.velocity, True))
        for found, center, velocity, counts in kinds:
            offset, relative = (
                (theirs - mine[:, None]) @ [1, 1j, 0] * turn
                for theirs, mine in ((center, body.center), (velocity, body.velocity))
            )
            counts = counts & (abs(offset) < 12) & (through_walls | visible(world, center))
            found = jax.device_get(found)
            for i, row in enumerate(np.asarray(counts)):
                ids = sorted(np.flatnonzero(row), key=lambda j: abs(offset[i, j]))[:3]
                assert found.ids[i].tolist() == (ids + 3 * [-1])[:3]
                for vectors, wanted in (found.offsets, offset), (found.velocities, relative):
                    wanted = np.pad(wanted[i, ids], (0, 3 - len(ids)))
                    np.testing.assert_allclose(vectors[i] @ [1, 1j], wanted, atol=1e-3)


def test_the_graph_holds_the_same_as_edges():
    peers = jax.device_get(sense(Neighbors(3, 12.0), random_world(0, **EVERYTHING)).peers)
    senders, receivers, edges, mask = map(np.asarray, peers.graph)
    assert 0 < mask.sum() < mask.size and senders.min() >= 0
    assert (receivers[mask] == np.nonzero(peers.mask)[0]).all()
    assert (senders[mask] == peers.ids[peers.mask]).all()
    assert (edges[mask, :2] == peers.offsets[peers.mask]).all() and not edges[~mask].any()


def lengths(nearest):
    return np.where(nearest.mask, np.linalg.norm(nearest.offsets, axis=-1), 12)


@pytest.mark.parametrize(
    ("sensor", "ranges_of"),
    [
        (Lidar(11.0, 7), lambda scan: np.stack([scan.peers, scan.objectives, scan.objects], 1)),
        (RayLidar(6.0, 9, 4.0), lambda rays: rays.ranges),
        (Neighbors(3, 12.0), lambda found: np.stack([*map(lengths, found[:3])], 1)),
    ],
)
@pytest.mark.slow
def test_noise_and_dropout_have_their_stated_size(sensor, ranges_of):
    reading = sense(sensor, random_world(0, **EVERYTHING))
    spoil = jax.jit(jax.vmap(sensor.corrupt, (None, None, None, 0)))
    keys = jax.random.split(KEY, 300)
    true = ranges_of(jax.tree.map(lambda leaf: leaf[None], reading))[0]
    assert_trees_equal(jax.tree.map(lambda a: a[0], spoil(reading, 0.0, 0.0, keys)), reading, 1e-6)
    got = np.asarray(ranges_of(spoil(reading, 0.05, 0.25, keys)))
    assert (got[:, true == sensor.range] == sensor.range).all()
    inner = (true > 0.3) & (true < sensor.range - 0.3)
    lost = got[:, inner] == sensor.range
    assert lost.mean() == pytest.approx(0.25, abs=0.03)
    assert (got - true)[:, inner][~lost].std() == pytest.approx(0.05, rel=0.05)


def test_occupancy_is_judged_from_the_noisy_scan():
    world = random_world(0, density=0.0, **EVERYTHING)
    center = world.body.center.copy()
    center[0], center[2] = (5, -5, 0), (8, -5, 0)
    world = world.replace(body=world.body.replace(center=center), objectives=center)
    lidar = Lidar(11.0, 7)
    scan = sense(lidar, world)
    spoilt = jax.jit(jax.vmap(lambda key: lidar.corrupt(scan, 0.0, 0.5, key)))(
        jax.random.split(KEY, 40)
    )
    (bin,) = np.flatnonzero(np.isclose(scan.objectives[:, 0], 3) & scan.occupied[:, 0])
    both_seen = (spoilt.objectives[:, bin, 0] < 11) & spoilt.is_peer[:, bin, 0]
    assert (spoilt.occupied[:, bin, 0] == both_seen).all() and 0 < both_seen.sum() < 40
