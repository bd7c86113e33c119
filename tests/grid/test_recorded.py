"""The cases recorded from Zymera, whose credit is in tests/data/grid."""

import json
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest

import swarmsim as sw
from swarmsim.terms import from_shorthands

CASES = sorted((Path(__file__).parents[1] / "data" / "grid").glob("*.npz"))


def mission_of(part, comm_r):
    terms = sw.DEFAULT_TERMS if part["terms"] is None else part["terms"]
    return sw.Mission(from_shorthands(terms, comm_r), part["max_steps"])


def env_of(config):
    comm_r, groups = config["comm_r"], config["groups"]
    parts = {
        "terrain": sw.MapFile(config["walls"]),
        "spawn": sw.FixedSpawn(config["spawn"]),
        "mission": mission_of(config, comm_r)
        if groups is None
        else sw.GroupedMission(
            sw.FixedAssignment(groups["ids"]), [mission_of(m, comm_r) for m in groups["missions"]]
        ),
    }
    if config["collision"] == "block":
        parts["dynamics"] = sw.GridDynamics(sw.SequentialClaim())
    if config["channel"] == "gossip":
        parts["channel"] = sw.GossipChannel(sw.DiskTopology(comm_r), config["delay"])
    if config["obs_channels"]:
        parts["obs"] = sw.GridObs(config["obs_channels"], config["sense_r"], config["central"])
    sizes = ("grid_h", "grid_w", "n_agents", "cover_r", "wall_sense_r", "sense_free")
    return sw.GridEnv(**{name: config[name] for name in sizes}, **parts)


@eqx.filter_jit
def replay(env, actions):
    def seen(obs, world):
        return {
            "obs": obs,
            "central_obs": env.central_obs(world),
            "action_mask": env.action_mask(world),
            "position": world.body.position,
            "shared": getattr(world.channel, "shared", None),
            **{name: getattr(world, name) for name in ("explored", "seen_by", "comm_graph")},
        }

    def step(carry, action):
        obs, world, reward, done, info = env.step(carry[1], action, key)
        row = {f"term/{name}": value for name, value in info["reward_terms"].items()}
        row |= {f"metric/{name}": value for name, value in info["metrics"].items()}
        return (obs, world), (seen(*carry), row | {"reward": reward, "done": done})

    key = jax.random.key(0)
    last, (states, rows) = jax.lax.scan(step, env.reset(key), actions)
    return rows | jax.tree.map(lambda a, b: jax.numpy.append(a, b[None], 0), states, seen(*last))


def test_all_ten_cases_are_here():
    assert len(CASES) == 10


@pytest.mark.filterwarnings("ignore:sense_free does nothing", "ignore:cohesion is always 0")
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_recorded_case(path):
    with np.load(path) as file:
        want = dict(file)
    got = replay(env_of(json.loads(want.pop("config").item())), want.pop("actions"))
    extra = {name for name, value in got.items() if value is not None} - set(want)
    assert all(name.startswith("metric/") for name in extra)
    for name, expected in want.items():
        np.testing.assert_allclose(got[name], expected, 1e-5, 1e-5, err_msg=name, strict=True)
