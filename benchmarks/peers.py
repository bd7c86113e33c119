"""Times other simulators beside swarmsim in one run: python benchmarks/peers.py [NAME ...]

A peer that cannot be imported is skipped. docs/performance.md says how the tasks differ.
"""

import importlib.util
import sys
from functools import partial

import jax

from swarmsim.bench import Cell, measure
from swarmsim.bench.interfaces import carry_on
from swarmsim.bench.timing import job_for, time_calls

SECONDS = 3.0


def scanned(reset, step, actions, envs):
    """A peer whose `step(state, action, key)` gives its state, observation and reward."""

    def act(carry, action):
        key, step_key = jax.random.split(carry[1])
        state, *outputs = step(carry[0], action, step_key)
        return (state, key), outputs

    keys = jax.random.split(jax.random.key(0), envs)
    run = jax.jit(jax.vmap(partial(jax.lax.scan, act)))
    return carry_on(run, (jax.vmap(reset)(keys), keys), actions, envs * actions.shape[1])


def jaxdem(agents, envs, collider="naive"):
    from jaxdem_task import prepare

    return prepare(agents, envs, collider)


def vmas(envs):
    import torch
    from vmas import make_env

    sizes = {"n_agents": 64, "n_targets": 64, "x_semidim": 2, "y_semidim": 2}
    rays = {"n_lidar_rays_entities": 12, "n_lidar_rays_agents": 12, "lidar_range": 0.8}
    rules = {"agents_per_target": 1, "targets_respawn": False, "use_agent_lidar": True}
    env = make_env("discovery", envs, seed=0, **sizes, **rays, **rules)
    actions = list(2 * torch.rand(64, envs, 2) - 1)

    def call():
        env.step(actions)
        return envs

    return call


def camar(envs):
    from camar import camar_v0

    open_map = {"num_agents": 64, "obstacle_density": 0.0}
    env = camar_v0("random_grid", map_kwargs=open_map, max_obs=12)

    def step(state, action, key):
        obs, state, reward, *_ = env.step(key, state, action)
        return state, obs, reward

    actions = jax.random.uniform(jax.random.key(1), (envs, 5, 64, 2), minval=-1)
    return scanned(lambda key: env.reset(key)[1], step, actions, envs)


def zymera(agents, envs):
    from zymera import make

    env = make("comm-coverage", grid=int(8 * agents**0.5), n_agents=agents, spawn_radius=None)

    def step(state, action, key):
        obs, state, reward, *_ = env.step(state, action, key)
        return state, obs, reward

    length = job_for(Cell("comm-coverage", "step", agents, envs)).length
    actions = jax.random.randint(jax.random.key(1), (envs, length, agents), 0, 5)
    return scanned(lambda key: env.reset(key)[1], step, actions, envs)


def ours(agents, envs, *through, scenario="roller"):
    return [Cell(scenario, name, agents, envs) for name in through]


# For each peer: its variants, of which the fastest counts, and our cells to set against them.
CONTESTS = {
    "jaxdem": [
        ([(64, 32)], ours(64, 32, "batched", "step", "advance_action")),
        ([(64, 1)], ours(64, 1, "step", "advance_action")),
        ([(4, 1)], ours(4, 1, "step")),
        ([(4, 1024)], ours(4, 1024, "batched")),
        (
            [(1024, 1, name) for name in ("naive", "CellList", "NeighborList")],
            ours(1024, 1, "step"),
        ),
    ],
    "vmas": [([(1024,)], ours(64, 1024, "batched", "step"))],
    "camar": [([(32,)], ours(64, 32, "batched", "step"))],
    "zymera": [
        ([size], ours(*size, "batched", "step", scenario="comm-coverage"))
        for size in ((4, 256), (16, 32), (64, 4))
    ],
}
PEERS = {"jaxdem": jaxdem, "vmas": vmas, "camar": camar, "zymera": zymera}


def main(names):
    for name in names:
        if name not in PEERS:
            sys.exit(f"unknown peer {name!r}; choose from {', '.join(PEERS)}")
        if importlib.util.find_spec(name) is None:
            print(f"{name}: not installed")
            continue
        for variants, cells in CONTESTS[name]:
            rates = {args: time_calls(PEERS[name](*args), SECONDS).rate for args in variants}
            for args, rate in rates.items():
                print(f"{name}{args}: {rate:,.1f} actions/s", flush=True)
            for cell in cells:
                rate = measure(cell, SECONDS).rate
                ratio = rate / max(rates.values())
                print(f"  swarmsim through {cell.through}: {rate:,.0f} ({ratio:.1f}x)", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or PEERS)
