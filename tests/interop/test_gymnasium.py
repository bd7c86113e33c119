from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from interop.examples import (
    KINDS,
    LIMIT,
    QUIT,
    STAY,
    UNEVEN,
    assert_close,
    every_kind,
    mask_and_state,
)
from support import CACHE_RACE

import swarmsim as ss
from swarmsim import interop
from swarmsim.core import registry
from swarmsim.interop import to_gymnasium, to_gymnasium_vector

FIRST_QUITS = np.array([[QUIT, QUIT], [1, 2]])
IDLE = np.full((2, 2), STAY)


def start_of(copy, episode):
    key = interop.episode_key(0, copy, episode)
    return ss.rollout(UNEVEN, ss.random_policy, 0, key, record="obs")["obs"][0]


@pytest.mark.filterwarnings("ignore:.*(infinity|not having a spec)")  # speeds have no bound
@pytest.mark.filterwarnings("error", CACHE_RACE)
@every_kind
def test_gymnasiums_own_checks(env):
    check_env(to_gymnasium(env, render_mode=None))


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_ids_cover_the_registry_and_take_settings(monkeypatch):
    monkeypatch.setitem(registry._FACTORIES, "my env", lambda: UNEVEN)
    ids = interop.register_gymnasium()
    try:
        assert len(ids) == len(ss.list_envs())
        check_env(gymnasium.make("swarmsim/my_env-v0", render_mode="rgb_array").unwrapped)
    finally:
        del gymnasium.registry["swarmsim/my_env-v0"]
    assert gymnasium.make("swarmsim/empty-v0", n_agents=3).action_space.shape == (3,)
    batch = gymnasium.make_vec("swarmsim/empty-v0", 4, n_agents=3, autoreset_mode="SameStep")
    assert (batch.action_space.shape, batch.runner.copies) == ((4, 3), 4)
    assert batch.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP


@pytest.mark.parametrize(
    ("actions", "rewards", "ends"),
    [
        ([[QUIT, STAY], [STAY, QUIT]], [3, 2.5], (True, False)),
        ([[QUIT, STAY], [STAY, STAY], [STAY, STAY]], [3, 0.5, 0.5], (False, True)),
    ],
)
def test_the_last_agent_to_finish_decides_how_the_team_ends(actions, rewards, ends):
    adapter = to_gymnasium(UNEVEN)
    adapter.reset(seed=0)
    steps = [adapter.step(action) for action in actions]
    assert [step[1] for step in steps] == rewards
    assert [step[2:4] for step in steps] == [(False, False)] * (len(steps) - 1) + [ends]


def test_next_step_restarts_only_the_finished_swarm():
    batch = to_gymnasium_vector(UNEVEN, 2)
    assert batch.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    batch.reset(seed=0)
    final, _, terminated, *_ = batch.step(FIRST_QUITS)
    assert terminated.tolist() == [True, False]
    obs, reward, terminated, truncated, _ = batch.step(IDLE)
    assert_close(obs, [start_of(0, 1), final[1]])
    assert (reward.tolist(), terminated.any(), truncated.any()) == ([0, 1], False, False)
    assert batch.step(IDLE)[3].tolist() == [False, True]


def test_same_step_hands_over_the_final_observation():
    twin = to_gymnasium_vector(UNEVEN, 2)
    batch = wrappers.DictInfoToList(to_gymnasium_vector(UNEVEN, 2, autoreset_mode="SameStep"))
    twin.reset(seed=0)
    batch.reset(seed=0)
    final = twin.step(FIRST_QUITS)[0]
    obs, reward, terminated, _, infos = batch.step(FIRST_QUITS)
    assert_close(obs, [start_of(0, 1), final[1]])
    assert (reward.tolist(), terminated.tolist()) == ([5, 2.5], [True, False])
    assert_close(infos[0]["final_obs"], final[0])
    assert_close(infos[0]["final_info"]["reward_terms/moves"], [5, 5])
    assert not {"final_obs", "final_info"} & infos[1].keys()


def test_without_autoreset_a_finished_swarm_waits_for_its_mask():
    batch = to_gymnasium_vector(UNEVEN, 2, autoreset_mode=AutoresetMode.DISABLED)
    batch.reset(seed=0)
    final, _, terminated, *_ = batch.step(FIRST_QUITS)
    with pytest.raises(ValueError, match="finished; call reset"):
        batch.step(IDLE)
    with pytest.raises(ValueError, match="reset_mask must be 2 booleans"):
        batch.reset(options={"reset_mask": [0]})
    assert_close(batch.reset(options={"reset_mask": terminated})[0], [start_of(0, 1), final[1]])
    assert [batch.step(IDLE)[3].tolist() for _ in range(2)] == [[False, False], [False, True]]


def test_gymnasiums_vector_wrappers_work():
    batch = wrappers.RecordEpisodeStatistics(to_gymnasium_vector(KINDS["continuous"], 2))
    batch = wrappers.NormalizeReward(wrappers.NormalizeObservation(batch))
    batch.reset(seed=0)
    steps = [batch.step(batch.action_space.sample()) for _ in range(2 * LIMIT + 1)]
    assert [t for t, step in enumerate(steps) if "episode" in step[4]] == [LIMIT - 1, 2 * LIMIT]
    assert steps[-1][4]["episode"]["l"].tolist() == [LIMIT, LIMIT]
    assert all(step[0].shape == batch.observation_space.shape for step in steps)
    # Gymnasium 1.2's normaliser keeps the old bounds, so look for those beneath it.
    raw = batch.unwrapped
    assert raw.reset(seed=0)[0] in raw.observation_space
    assert raw.step(raw.action_space.sample())[0] in raw.observation_space


def test_masks_go_straight_into_sample():
    env = KINDS["grid"]
    team, batch = to_gymnasium(env), to_gymnasium_vector(env, 2)
    masks = [team.reset(seed=0)[1]["action_mask"], *batch.reset(seed=0)[1]["action_mask"]]
    np.testing.assert_array_equal(masks[0], mask_and_state(env, team.runner.world())[0])
    np.testing.assert_array_equal(team.action_masks(), np.ravel(masks[0]))
    np.testing.assert_array_equal(masks[1:], batch.runner.last_report().action_mask)
    assert not np.all(masks)
    team.action_space.seed(0)
    for mask in masks * 20:
        action = team.action_space.sample(mask=mask)
        assert all(own[chosen] for own, chosen in zip(mask, action, strict=True))


@pytest.mark.parametrize("mode", list(AutoresetMode)[:2])
@pytest.mark.parametrize("limit", [2, LIMIT + 1])
def test_max_episode_steps_cuts_a_batch_as_it_cuts_single_envs(monkeypatch, mode, limit):
    interop.register_gymnasium()
    monkeypatch.setitem(registry._FACTORIES, "uneven", lambda: UNEVEN)
    spec = replace(gymnasium.spec("swarmsim/empty-v0"), kwargs={"recipe": "uneven"})
    settings = {"max_episode_steps": limit, "disable_env_checker": True}
    ours = gymnasium.make_vec(spec, 2, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(spec, 2, "sync", {"autoreset_mode": mode}, **settings)
    for batch in (ours, theirs):
        batch.reset(seed=0)
    for action in [IDLE, FIRST_QUITS, FIRST_QUITS, *[IDLE] * 6]:
        np.testing.assert_array_equal(ours.step(action)[1:4], theirs.step(action)[1:4])
