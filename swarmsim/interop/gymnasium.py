"""Gymnasium's `Env` and `VectorEnv`, in which a swarm is one agent. Import registers the ids."""

import functools
import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from jaxtyping import Int8

from swarmsim.base import checks
from swarmsim.core.env import Env
from swarmsim.core.registry import list_envs, make_from
from swarmsim.interop.episodes import NO_MASKS, Report, info_arrays, on_host, team_reward
from swarmsim.interop.gym_spaces import team_space
from swarmsim.interop.runner import RENDER_METADATA, Copies, Runner, check_render_mode

FEW_ACTIONS = 10  # up to here, every possible mask can be listed


class SwarmEnv(gymnasium.Env):
    metadata = RENDER_METADATA

    def __init__(self, env: Env, render_mode: str | None, obs_format: str):
        self.runner = Runner(env, 1, obs_format)
        self.render_mode = check_render_mode(render_mode)
        self.observation_space, self.action_space = _spaces(self.runner)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.runner.draw_from(self.np_random)
        report = on_host(self.runner.reset())
        return report.obs[0], _first(_infos(report))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        runner = self.runner
        report = on_host(runner.step(runner.parse(action, (runner.env.n_agents,))))
        terminated, truncated = runner.team_ends()
        reward, info = team_reward(report).item(), _first(_infos(report))
        return report.obs[0], reward, terminated.item(), truncated.item(), info

    def action_masks(self) -> np.ndarray:
        """Every member's mask, end to end, which is how maskable algorithms ask for them."""
        mask = self.runner.last_report().action_mask
        if mask is None:
            raise ValueError(NO_MASKS)
        return np.array(mask).ravel()

    def render(self) -> Any:
        return self.runner.picture() if self.render_mode else None


class SwarmVectorEnv(VectorEnv):
    """`max_episode_steps` truncates from outside, as `TimeLimit` does for a single `Env`."""

    metadata = {**RENDER_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        env: Env,
        num_envs: int,
        autoreset_mode: Any,
        render_mode: str | None,
        obs_format: str,
        max_episode_steps: int | None = None,
    ):
        self.runner = Runner(env, num_envs, obs_format)
        self.num_envs = self.runner.copies
        self.render_mode = check_render_mode(render_mode)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        modes = [mode.value for mode in AutoresetMode]
        self.autoreset_mode = AutoresetMode(checks.choice("autoreset_mode", mode, modes))
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = _spaces(self.runner)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._elapsed, self._limit = np.zeros(self.num_envs, int), np.inf
        if max_episode_steps not in (None, -1):  # Gymnasium's two ways to say "no limit"
            self._limit = checks.count("max_episode_steps", max_episode_steps, at_least=1)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        """Start every swarm afresh, or only those in `options["reset_mask"]`."""
        which = (options or {}).get("reset_mask")
        if which is None:
            super().reset(seed=seed)
            self.runner.draw_from(self.np_random)
            report, which = on_host(self.runner.reset()), np.ones(self.num_envs, bool)
            self._elapsed[:] = 0
        else:
            which = np.asarray(which)
            if which.dtype != bool or which.shape != (self.num_envs,) or seed is not None:
                raise ValueError(f"reset_mask must be {self.num_envs} booleans, and takes no seed")
            report = self._restart(which)
        return report.obs, _marked(_infos(report), which)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict]:
        runner, mode = self.runner, self.autoreset_mode
        waiting = (runner.over | self._cut_off) & (mode is AutoresetMode.NEXT_STEP)
        report = runner.step(runner.parse(actions, runner.finished.shape), skip=waiting)
        self._elapsed += 1
        report = self._restart(waiting) if waiting.any() else on_host(report)
        reward, (terminated, truncated) = team_reward(report), runner.team_ends()
        truncated |= self._cut_off
        over, final = terminated | truncated, {}
        if mode is AutoresetMode.SAME_STEP and over.any():
            final_obs = np.full(self.num_envs, None)
            for copy in np.flatnonzero(over):
                final_obs[copy] = report.obs[copy]
            final = {"final_obs": final_obs, "final_info": _marked(_infos(report), over)}
            report = self._restart(over)
        infos = _marked(_infos(report), np.ones_like(over)) | _marked(final, over)
        return report.obs, reward, terminated, truncated, infos

    def render(self) -> Any:
        return tuple(map(self.runner.picture, range(self.num_envs))) if self.render_mode else None

    @property
    def _cut_off(self) -> Copies:
        return self._elapsed >= self._limit

    def _restart(self, which: Copies) -> Report:
        report = self.runner.restart(which)
        self._elapsed[which] = 0
        return on_host(report)


def _spaces(runner: Runner) -> tuple[gymnasium.Space, gymnasium.Space]:
    observations, n = runner.program.observation_space, runner.env.n_agents
    return team_space(observations, n), team_space(runner.action_space, n)


def _infos(report: Report) -> dict[str, np.ndarray]:
    own = {name: getattr(report, name) for name in ("reward", "terminated", "truncated")}
    infos = {f"agents/{name}": array for name, array in own.items()} | info_arrays(report)
    if report.action_mask is not None:
        infos["action_mask"] = _as_tuples(infos["action_mask"])
    return infos


def _as_tuples(masks: Int8[np.ndarray, "copies N A"]) -> np.ndarray:
    """MultiDiscrete samples under a tuple, with an array for each member.

    Thousands of new arrays would take longer than the step, so members share the possible ones.
    """
    copies, _, n_actions = masks.shape
    if copies == 1 or n_actions > FEW_ACTIONS:
        return np.fromiter(map(tuple, masks), object)
    numbers = masks @ (1 << np.arange(n_actions))
    return np.fromiter(map(tuple, _every_mask(n_actions)[numbers].tolist()), object)


@functools.cache
def _every_mask(n_actions: int) -> np.ndarray:
    masks = (np.arange(2**n_actions)[:, None] >> np.arange(n_actions) & 1).astype(np.int8)
    masks.flags.writeable = False
    return np.fromiter(masks, object)


def _first(infos: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: array[0] for name, array in infos.items()}


def _marked(infos: dict[str, Any], which: Copies) -> dict[str, Any]:
    """`infos` with the masks by which a vector environment says who has each entry."""
    return infos | {f"_{name}": which.copy() for name in infos}


class RegisteredEnv(SwarmEnv):
    def __init__(self, render_mode: str | None = None, obs_format: str = "native", **spec: Any):
        super().__init__(make_from(spec), render_mode, obs_format)


class RegisteredVectorEnv(SwarmVectorEnv):
    def __init__(
        self,
        num_envs: int,
        autoreset_mode: Any = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        obs_format: str = "native",
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,  # `make` takes it; a vector has no checker
        **spec: Any,
    ):
        env = make_from(spec)
        super().__init__(env, num_envs, autoreset_mode, render_mode, obs_format, max_episode_steps)


def register() -> list[str]:
    ids = {"swarmsim/{}-v0".format(re.sub(r"[^\w.-]", "_", name)): name for name in list_envs()}
    for env_id in ids.keys() - gymnasium.registry.keys():
        gymnasium.register(
            env_id,
            entry_point=f"{__name__}:RegisteredEnv",
            vector_entry_point=f"{__name__}:RegisteredVectorEnv",
            kwargs={"recipe": ids[env_id]},
        )
    return list(ids)


register()
