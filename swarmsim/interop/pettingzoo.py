"""PettingZoo's parallel API."""

from itertools import compress
from typing import Any, ClassVar

import gymnasium
import numpy as np
from pettingzoo import ParallelEnv

from swarmsim.base import checks
from swarmsim.core.env import Env
from swarmsim.interop.actions import agent_names, checked_rows, in_order
from swarmsim.interop.episodes import Report, info_dicts, on_host
from swarmsim.interop.gym_spaces import gym_space, team_space
from swarmsim.interop.program import generator
from swarmsim.interop.runner import RENDER_METADATA, Runner, check_render_mode


class SwarmParallelEnv(ParallelEnv):
    metadata: ClassVar = {"name": "swarmsim_v0", "is_parallelizable": True, **RENDER_METADATA}

    def __init__(self, env: Env, render_mode: str | None, obs_format: str):
        self.runner = Runner(env, 1, obs_format)
        self.render_mode = check_render_mode(render_mode)
        self.possible_agents = agent_names(env.n_agents)
        self.agents: list[str] = []
        program, agents = self.runner.program, self.possible_agents
        # A space holds its own random state, so agents cannot share one.
        self.observation_spaces = {agent: gym_space(program.observation_space) for agent in agents}
        self.action_spaces = {agent: gym_space(self.runner.action_space) for agent in agents}
        self.state_space = (
            gymnasium.spaces.flatten_space(team_space(program.observation_space, env.n_agents))
            if program.central_space is None
            else gym_space(program.central_space)
        )

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[self._known(agent)]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self.runner.draw_from(generator(seed))
        report = self.runner.reset()
        obs, *_, infos = self._tell(report, gone=self._finished())
        return obs, infos

    def step(self, actions: dict[str, Any]) -> tuple[dict, ...]:
        runner, everyone = self.runner, self.possible_agents
        runner.check_running()
        gone = self._finished()
        idle = dict.fromkeys(gone, np.zeros(runner.action_space.shape, np.int32))
        team = checked_rows(runner.action_space, in_order(actions, everyone, idle), everyone)
        return self._tell(runner.step(team[None]), gone)

    def state(self) -> np.ndarray:
        """The environment's central view, or else all observations end to end."""
        if self.runner.program.central_space is None:
            return np.array(self.runner.last_report().obs).ravel()
        return np.array(self.runner.central_obs())[0]

    def render(self) -> np.ndarray | None:
        return self.runner.picture() if self.render_mode else None

    def _known(self, agent: str) -> str:
        spaces = self.action_spaces
        return agent if agent in spaces else checks.choice("agent", agent, spaces)

    def _finished(self) -> list[str]:
        return [self.possible_agents[i] for i in self.runner.finished[0].nonzero()[0]]

    def _tell(self, report: Report, gone: list[str]) -> tuple[dict, ...]:
        """The five results of a step for those not `gone`. It also brings `agents` up to date."""
        everyone, report = self.possible_agents, on_host(report)
        self.agents = list(compress(everyone, (~self.runner.finished[0]).tolist()))
        scalars = (array[0].tolist() for array in report[1:4])
        columns = report.obs[0], *scalars, info_dicts(report)
        results = tuple(dict(zip(everyone, column, strict=True)) for column in columns)
        for agent in gone:
            for result in results:
                del result[agent]
        return results
