"""Times other simulators beside swarmsim in one run: python benchmarks/peers.py [NAME ...]

A peer that cannot be imported is skipped. Each is run in every way that suits it, and its fastest
counts. docs/performance.md says how the tasks differ.
"""

import importlib.util
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

import swarmsim
from swarmsim.cli.bench import Cell
from swarmsim.cli.bench.interfaces import Call, carry_on
from swarmsim.cli.bench.timing import call_for

ROUNDS, SECONDS = 5, 0.2
COLLIDERS = "naive", "CellList", "NeighborList"
RAYS = 12

Calls = dict[str, Call]


class Contest(NamedTuple):
    title: str
    theirs: Calls
    ours: Calls
    unit: str = "actions"


def over_cores(run: Callable, state, inputs, n_steps: int, label: str = "") -> Calls:
    """A batch of `run(state, inputs)`: under plain `vmap`, and with a thread for each core."""
    envs = len(jax.tree.leaves(inputs)[0])
    ways = {"vmap": jax.jit(jax.vmap(run)), "batched": swarmsim.batched(run)}
    return {
        label + name: carry_on(way, state, inputs, envs * n_steps) for name, way in ways.items()
    }


def scanned(reset: Callable, step: Callable, actions, label: str = "") -> Calls:
    """Loops of `step(state, action, key)`, which gives the state, observation and reward."""

    def act(carry, action):
        key, step_key = jax.random.split(carry[1])
        state, *outputs = step(carry[0], action, step_key)
        return (state, key), outputs

    keys = jax.random.split(jax.random.key(0), len(actions))
    start = jax.jit(jax.vmap(reset))(keys), keys
    return over_cores(partial(jax.lax.scan, act), start, actions, actions.shape[1], label)


def roller(agents: int, envs: int, *through: str) -> Calls:
    return {name: call_for(Cell("roller", name, agents, envs)) for name in through}


def jaxdem() -> Iterator[Contest]:
    from jaxdem_task import loop

    for agents, envs, colliders, through in (
        (64, 32, ["naive"], ["batched", "step", "advance_action"]),
        (64, 1, ["naive"], ["batched", "step", "advance_action", "pettingzoo"]),
        (4, 1, ["naive"], ["batched", "step"]),
        (4, 1024, ["naive"], ["batched"]),
        (1024, 1, COLLIDERS, ["batched", "step"]),
    ):
        theirs = {}
        for collider in colliders:
            theirs |= over_cores(*loop(agents, envs, collider), f"{collider}, ")
        yield Contest(f"{agents} x {envs}", theirs, roller(agents, envs, *through))


def vmas() -> Iterator[Contest]:
    """PyTorch spreads each operation over the cores by itself."""
    import torch
    from vmas import make_env

    agents, envs = 64, 1024
    sizes = {"n_agents": agents, "n_targets": agents, "x_semidim": 2, "y_semidim": 2}
    rays = {"n_lidar_rays_entities": RAYS, "n_lidar_rays_agents": RAYS, "lidar_range": 0.8}
    rules = {"agents_per_target": 1, "targets_respawn": False, "use_agent_lidar": True}
    env = make_env("discovery", envs, seed=0, **sizes, **rays, **rules)
    actions = list(2 * torch.rand(agents, envs, 2) - 1)

    def step() -> int:
        env.step(actions)
        return envs

    def scan() -> int:
        for agent in env.agents:
            agent.sensors[1].measure()  # the scanner that sees the other agents
        return envs

    size = f"{agents} x {envs}"
    yield Contest(size, {"step": step}, roller(agents, envs, "batched", "step"))
    yield Contest(f"{size}, {RAYS} rays alone", {"measure": scan}, ray_scans(agents, envs), "scans")


def ray_scans(agents: int, envs: int) -> Calls:
    """As in VMAS's scenario, agents are scattered over 80 by 80 radii, and rays are 16 long."""
    env = swarmsim.make("swarmRoller", N=agents)
    lidar, keys = swarmsim.RayLidar(16.0, RAYS), jax.random.split(jax.random.key(0), envs)

    def scattered(key):
        world = env.init(key).replace(bounds=jnp.array([[0.0, 0.0], [80.0, 80.0]]))
        points = jax.random.uniform(key, (agents, 2), minval=1, maxval=79)
        center = world.body.center.at[:, :2].set(points)
        return world.replace(body=world.body.replace(center=center))

    def scan(key, world):
        return key, lidar.sense(world, key).ranges

    return over_cores(scan, keys, jax.jit(jax.vmap(scattered))(keys), 1)


def camar() -> Iterator[Contest]:
    from camar import camar_v0

    agents, envs = 64, 32
    open_map = {"num_agents": agents, "obstacle_density": 0.0}
    env = camar_v0("random_grid", map_kwargs=open_map, max_obs=12)

    def step(state, action, key):
        obs, state, reward, *_ = env.step(key, state, action)
        return state, obs, reward

    actions = jax.random.uniform(jax.random.key(1), (envs, 5, agents, 2), minval=-1)
    theirs = scanned(lambda key: env.reset(key)[1], step, actions)
    yield Contest(f"{agents} x {envs}", theirs, roller(agents, envs, "batched", "step"))


def grid(make: Callable, agents: int, envs: int, keep: Callable, label="", **settings) -> Calls:
    side = int(8 * agents**0.5)
    env = make("comm-coverage", grid=side, n_agents=agents, spawn_radius=None, **settings)

    def step(state, action, key):
        obs, state, reward, *_ = env.step(state, action, key)
        return state, keep(obs), reward

    actions = jax.random.randint(jax.random.key(1), (envs, 20, agents), 0, 5)
    return scanned(lambda key: env.reset(key)[1], step, actions, label)


def zymera() -> Iterator[Contest]:
    from zymera import make

    for size in (4, 256), (16, 32), (64, 4):
        for fate, keep in ("summed", jnp.sum), ("stored", jnp.asarray):
            ours = grid(swarmsim.make, *size, keep)
            if fate == "stored":
                ours |= grid(swarmsim.make, *size, keep, "uint8, ", obs_dtype="uint8")
            yield Contest("{} x {}, planes {}".format(*size, fate), grid(make, *size, keep), ours)


PEERS = {peer.__name__: peer for peer in (jaxdem, vmas, camar, zymera)}


def rate_of(call: Call) -> float:
    """From as few calls as fill `SECONDS`, since one call of a peer can take seconds."""
    began, done = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        done += call()
    return done / (time.perf_counter() - began)


def hold(name: str, contest: Contest) -> None:
    title, theirs, ours, unit = contest
    # The calls take turns, so that a busy spell hits all alike. The first round compiles.
    table = [list(map(rate_of, [*theirs.values(), *ours.values()])) for _ in range(1 + ROUNDS)]
    rates = [statistics.median(column) for column in zip(*table[1:], strict=True)]
    best = max(rates[: len(theirs)])
    print(f"{title}, in {unit} a second")
    for way, rate in zip(theirs, rates, strict=False):
        print(f"  {name} ({way}): {rate:,.1f}")
    for way, rate in zip(ours, rates[len(theirs) :], strict=True):
        print(f"  swarmsim ({way}): {rate:,.0f} ({rate / best:.1f}x)", flush=True)


def main(names) -> None:
    for name in names:
        if name not in PEERS:
            sys.exit(f"unknown peer {name!r}; choose from {', '.join(PEERS)}")
        if importlib.util.find_spec(name) is None:
            print(f"{name}: not installed")
            continue
        for contest in PEERS[name]():
            hold(name, contest)


if __name__ == "__main__":
    main(sys.argv[1:] or PEERS)
