import copy

import numpy as np
import pytest
from interop.drivers import named
from interop.examples import (
    CASES,
    KINDS,
    LIMIT,
    QUIT,
    STAY,
    UNEVEN,
    every_kind,
    mask_and_state,
    some_actions,
)
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec
from support import CACHE_RACE

import swarmsim as ss
from swarmsim.interop import to_pettingzoo


@pytest.mark.filterwarnings("error", CACHE_RACE)
@pytest.mark.parametrize("env", [*CASES, pytest.param(UNEVEN, id="uneven")])
def test_pettingzoos_own_checks(env):
    parallel_api_test(to_pettingzoo(env), num_cycles=2 * LIMIT)
    parallel_seed_test(lambda: to_pettingzoo(env))


@every_kind
def test_results_are_plain_values_in_their_spaces(env):
    adapter = to_pettingzoo(env)
    first, first_infos = adapter.reset(seed=0)
    obs, *numbers, infos = adapter.step(named(some_actions(env, 1)[0, 0].tolist()))
    for agent in adapter.agents:
        assert first[agent] in adapter.observation_space(agent)
        assert obs[agent] in adapter.observation_space(agent)
        assert [type(each[agent]) for each in numbers] == [float, bool, bool]
        assert first_infos[agent].keys() == infos[agent].keys()
        assert {type(v) for k, v in infos[agent].items() if k != "action_mask"} == {float}
    assert adapter.state() in adapter.state_space


def test_masks_and_state_are_the_cores():
    env = KINDS["grid"]
    adapter = to_pettingzoo(env)
    adapter.reset(seed=0)
    infos = adapter.step(named([ss.ActionId.NORTH] * 3))[4]
    mask, state = mask_and_state(env, adapter.runner.world())
    np.testing.assert_array_equal([info["action_mask"] for info in infos.values()], mask)
    np.testing.assert_array_equal(adapter.state(), state)


@pytest.mark.slow
@pytest.mark.parametrize("obs_format", ["flat", "channels_last"])
def test_the_state_and_the_spaces_follow_the_format(obs_format):
    env = KINDS["grid"]
    adapter = to_pettingzoo(env, obs_format=obs_format)
    obs = adapter.reset(seed=0)[0]
    planes = np.asarray(mask_and_state(env, adapter.runner.world())[1])
    wanted = planes.ravel() if obs_format == "flat" else np.moveaxis(planes, 0, -1)
    np.testing.assert_array_equal(adapter.state(), wanted)
    assert adapter.state() in adapter.state_space
    assert obs["agent_0"] in adapter.observation_space("agent_0")


def test_an_agent_leaves_in_the_step_in_which_it_finishes():
    adapter = to_pettingzoo(UNEVEN)
    adapter.reset(seed=0)
    _, rewards, terminated, *_ = adapter.step(named([QUIT, STAY]))
    assert (rewards, terminated) == (named([5, 1]), named([True, False]))
    assert adapter.agents == ["agent_1"]
    where = adapter.runner.world().body.position[0]
    for actions in ({"agent_1": STAY}, named([ss.ActionId.NORTH, STAY])):
        results = adapter.step(actions)
        assert [list(result) for result in results] == [["agent_1"]] * 5
        np.testing.assert_array_equal(adapter.runner.world().body.position[0], where)
    assert results[2:4] == ({"agent_1": False}, {"agent_1": True})
    assert adapter.agents == []


def test_callers_may_change_what_they_are_given():
    adapter = to_pettingzoo(KINDS["continuous"])
    obs, _ = adapter.reset(seed=0)
    state = adapter.state().copy()
    obs["agent_0"][:] = adapter.state()[:] = 9
    np.testing.assert_array_equal(adapter.state(), state)
    idle = named(np.zeros((3, 3)))
    adapter.step(idle)[2]["__all__"] = False  # as RLlib does
    assert list(adapter.step(idle)[2]) == adapter.possible_agents


def test_a_deep_copy_plays_on_by_itself():
    adapter = to_pettingzoo(UNEVEN)
    adapter.reset(seed=0)
    twin = copy.deepcopy(adapter)
    twin.step(named([QUIT, QUIT]))
    assert (twin.agents, adapter.agents) == ([], adapter.possible_agents)
    assert adapter.step(named([STAY, STAY]))[1] == named([1, 1])


def test_it_converts_to_the_turn_based_api():
    turns = parallel_to_aec(to_pettingzoo(UNEVEN))
    turns.reset(seed=0)
    returns = named([0, 0])
    for agent in turns.agent_iter():
        _, reward, terminated, truncated, _ = turns.last()
        returns[agent] += reward
        turns.step(None if terminated or truncated else STAY)
    assert returns == named([LIMIT, LIMIT])


def test_the_picture_follows_the_episode():
    adapter = to_pettingzoo(UNEVEN)
    adapter.reset(seed=0)
    first = adapter.render()
    adapter.step(named([1, 2]))
    assert (first.dtype, first.shape[2]) == (np.uint8, 3)
    assert (adapter.render() != first).any()


def test_bad_names_seeds_and_modes_are_refused():
    adapter = to_pettingzoo(UNEVEN)
    with pytest.raises(ValueError, match="unknown agent 'agent_2'"):
        adapter.action_space("agent_2")
    with pytest.raises(ValueError, match="seed must be a whole number"):
        adapter.reset(seed=-1)
    for early in (adapter.state, adapter.render):
        with pytest.raises(ValueError, match="call reset first"):
            early()
    with pytest.raises(ValueError, match="Valid: rgb_array"):
        to_pettingzoo(UNEVEN, render_mode="human")
