"""What every registered environment promises."""

import functools
import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from interop.drivers import Gymnasium
from interop.examples import Replay, some_actions
from support import KEY, assert_trees_equal

import swarmsim as ss
from swarmsim import interop
from swarmsim.cli import episodes
from swarmsim.interop.actions import scaled
from swarmsim.run.facade import STEP_TAG
from swarmsim.train import evaluate
from swarmsim.train.evaluation import EVALUATION_TAG

QUICK = ("swarmRoller", "comm-coverage")
every_env = pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in ss.list_envs()]
)
KEYS = jax.random.split(KEY, 3)
built = functools.cache(ss.make)


def limited(name, n_actions):
    if name == "discretized":
        return ss.make(name, env={"recipe": "swarmRoller", "max_steps": 50 * n_actions})
    return ss.make(name, max_steps=n_actions * (50 if name.startswith("swarm") else 1))


def some_action(env):
    return env.action_space.sample(KEY, env.n_agents)


def types_of(tree):
    return jax.tree.map(lambda leaf: (leaf.shape, leaf.dtype, leaf.weak_type), tree)


@every_env
@pytest.mark.parametrize("x64", [False, True])
def test_reset_and_step_give_the_same_types(name, x64):
    with jax.enable_x64(x64):
        env = ss.make(name)
        first = jax.eval_shape(env.reset, KEY)
        step = jax.eval_shape(env.step, first[1], some_action(env), KEY)
    assert types_of(first) == types_of(step[:2])
    per_agent = step.reward, step.done, *map(step.info.get, ("terminated", "truncated"))
    assert {leaf.shape for leaf in per_agent} == {(env.n_agents,)}


@every_env
def test_a_batch_equals_its_members_and_stays_in_its_space(name):
    env = built(name)
    play = functools.partial(ss.rollout, env, ss.random_policy, 5, record=("obs", "reward"))
    batch = ss.batched(play)(KEYS)
    assert env.observation_space.contains(batch["obs"])
    assert np.isfinite(batch["reward"]).all()
    obs, world = env.reset(jax.random.split(KEYS[2])[0])
    np.testing.assert_allclose(batch["obs"][2, 0], obs, atol=1e-5)
    _, action_key, step_key = jax.random.split(jax.random.split(KEYS[2])[1], 3)
    action, _ = ss.random_policy.act(env, world, obs, (), action_key)
    step = env.step(world, action, step_key)
    assert_trees_equal((batch["obs"][2, 1], batch["reward"][2, 0]), (step.obs, step.reward), 1e-5)


@every_env
def test_lists_and_arrays_are_the_same_action(name):
    env = built(name)
    world, action = env.reset(KEY)[1], some_action(env)
    wide = np.asarray(action, np.float64 if action.dtype.kind == "f" else np.int64)
    for form in (action.tolist(), wide):
        assert_trees_equal(env.step(world, form, KEY), env.step(world, action, KEY))
    with pytest.raises(ValueError, match=rf"shape \({env.n_agents},"):
        env.step(world, jnp.concatenate([action, action]), KEY)


@every_env
def test_an_invalid_action_counts_as_none(name):
    env = built(name)
    world, action = env.reset(KEY)[1], some_action(env)
    idle = env.step(world, action.at[0].set(0), KEY)
    for bad in (jnp.nan, jnp.inf) if action.dtype.kind == "f" else (-1, 99):
        step = env.step(world, action.at[0].set(bad), KEY)
        assert step.info["invalid_action"].tolist() == [True] + [False] * (env.n_agents - 1)
        assert_trees_equal(step[:4], idle[:4])


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        pytest.param(name, limit, marks=() if name in QUICK and limit == 2 else pytest.mark.slow)
        for name in ss.list_envs()
        for limit in ((2, 1, 7) if name in (*QUICK, "discretized", "coins") else (2,))
    ],
)
def test_a_time_limit_truncates_on_time_and_auto_reset_keeps_the_last_observation(name, limit):
    env = limited(name, limit)
    looping, idle = ss.AutoReset(env), env.action_space.idle(env.n_agents)
    world, starts = env.reset(KEY)[1], []
    for t, key in enumerate(jax.random.split(KEY, 2 * limit), 1):
        twin, step = env.step(world, idle, key), looping.step(world, idle, key)
        over, world = t % limit == 0, step.world
        assert (step.info["truncated"] == over).all()
        assert (step.done == over).all()
        assert not step.info["terminated"].any()
        np.testing.assert_allclose(step.info["final_observation"], twin.obs, atol=1e-5)
        assert world.step_count == t % limit
        if over:
            starts.append(world.body.center)
    if name not in ("stag-hunt", "pursuit"):  # their starts are fixed
        assert (starts[0] != starts[1]).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ss.list_envs())
def test_every_way_of_playing_gives_the_same_return(name):
    env = limited(name, 2)
    unit = some_actions(env, 1, steps=2)
    actions = np.stack([scaled(env.action_space, action[0]) for action in unit])
    policy, returns = Replay(actions), {}

    def stepped(reset_key, step_keys):
        world, total = env.reset(reset_key)[1], 0
        for action, key in zip(actions, step_keys, strict=True):
            _, world, reward, done, _ = env.step(world, action, key)
            total += reward.mean()
        assert done.all()
        return total

    def as_in_rollout(key):
        reset_key, key = jax.random.split(key)
        key, _, first = jax.random.split(key, 3)
        return stepped(reset_key, [first, jax.random.split(key, 3)[2]])

    for way, player in (("rollout", env), ("auto-reset", ss.AutoReset(env))):
        reward = ss.rollout(player, policy, 2, KEY, record="reward")["reward"]
        returns[way] = reward.sum(0).mean(), as_in_rollout(KEY)

    key = jax.random.fold_in(jax.random.fold_in(KEY, np.uint32(EVALUATION_TAG)), 0)
    returns["evaluate"] = (
        evaluate(env, policy, episodes=1, steps=2).estimate("return").mean,
        as_in_rollout(key),
    )
    played = episodes.play(env, policy, 1, 9, 0, lambda taken: None)
    returns["swarmsim run"] = played.returns[0], as_in_rollout(jax.random.split(KEY, 1)[0])

    adapter = Gymnasium(env)  # the adapters' own tests hold the others to this one
    adapter.reset(0)
    total = sum(adapter.step(action).reward.mean() for action in unit)
    returns["adapter"] = total, as_in_rollout(interop.episode_key(0))

    swarm, total = ss.Environment.reset(ss.Environment(env), KEY), 0
    for action in actions:
        swarm = ss.advance_action(swarm, action, max(env.dynamics.n_frames - 1, 0))[0]
        total += swarm.reward(swarm).mean()
    keys = [jax.random.fold_in(jax.random.fold_in(KEY, STEP_TAG), t) for t in range(2)]
    returns["facade"] = total, stepped(KEY, keys)

    for way, (got, wanted) in returns.items():
        assert got == pytest.approx(float(wanted), rel=1e-3, abs=1e-5), way


@every_env
def test_the_spec_is_json_and_rebuilds_the_environment(name):
    env = built(name)
    assert ss.make_from(json.loads(json.dumps(env.spec()))) == env


@pytest.mark.slow
def test_one_bad_environment_leaves_the_rest_of_its_batch_alone():
    env = built("swarmRoller")
    worlds = jax.vmap(env.init)(KEYS)
    worlds = jax.vmap(env.begin)(worlds, KEYS)[1]
    step, actions = jax.vmap(jax.jit(env.step)), jnp.ones((3, 64, 3))
    good, mixed = (step(worlds, a, KEYS) for a in (actions, actions.at[0].set(jnp.nan)))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(mixed))
    assert_trees_equal(*(jax.tree.map(lambda leaf: leaf[1:], result) for result in (good, mixed)))


def test_rollout_records_what_is_asked_for():
    env = built("swarmRoller")
    whole = jax.eval_shape(lambda: ss.rollout(env, ss.random_policy, 4, KEY))
    assert whole["world"].body.center.shape == (5, 64, 3)
    assert (whole["obs"].shape, whole["action"].shape) == ((5, 64, 29), (4, 64, 3))
    assert whole["world"].memory == ()
    some = jax.eval_shape(
        lambda: ss.rollout(
            env, lambda obs, key: obs[:, :3], 4, KEY, record="done", collect="metrics"
        )
    )
    assert set(some) == {"done", "info"}
    assert some["info"]["metrics"]["coverage"].shape == (4,)
    with pytest.raises(ValueError, match="Did you mean 'metrics'"):
        ss.rollout(env, ss.random_policy, 4, KEY, collect="metric")


@pytest.mark.parametrize("agents", [64, 1024])
def test_the_step_never_calls_back_into_python(agents):
    env = ss.AutoReset(ss.make("swarmRoller", N=agents, box_padding=80))
    world = jax.eval_shape(env.reset, KEY)[1]
    assert "callback" not in str(jax.make_jaxpr(env.step)(world, some_action(env), KEY))


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_import_is_silent_light_and_leaves_jax_unstarted():
    run_python(
        "import sys, jax, swarmsim\n"
        "assert not {'matplotlib', 'optax', 'typer', 'torch'} & set(sys.modules)\n"
        "jax.config.update('jax_num_cpu_devices', 3)"  # refused once the back end has started
    )


@pytest.mark.slow
def test_batched_shards_over_several_devices():
    run_python(
        "import jax, numpy as np, swarmsim as ss\n"
        "jax.config.update('jax_num_cpu_devices', 3)\n"
        "env, keys = ss.make('swarmRoller', N=8), jax.random.split(jax.random.key(0), 6)\n"
        "play = lambda key: ss.rollout(env, ss.random_policy, 3, key)['obs']\n"
        "run, want = ss.batched(play), jax.vmap(play)(keys)\n"
        "assert len(run(keys).sharding.device_set) == 3\n"
        "np.testing.assert_allclose(run(keys[:5]), want[:5], atol=1e-5)"
    )
