"""Copies of one environment, held as state and stepped from Python.

Every adapter but JaxMARL's is a change of form around a `Runner`.
"""

import functools
import os
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, UInt8

from swarmsim.base import checks
from swarmsim.core.env import OVERLOADED, Env
from swarmsim.interop import forks
from swarmsim.interop.actions import checked, unit_space
from swarmsim.interop.episodes import FINISHED, Report, require_env
from swarmsim.interop.formats import check_format
from swarmsim.interop.program import Program, State, draw_root, generator
from swarmsim.world import World

Copies = Bool[np.ndarray, " copies"]
RENDER_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}


class Tools(NamedTuple):
    """What serves only the process that made it. A pickled or forked runner makes its own."""

    process: int
    program: Program
    renderers: dict[int, Any]


class Runner:
    """`copies` episodes. A call that raises changes nothing."""

    def __init__(self, env: Env, copies: int, obs_format: str):
        self.env = require_env(env)
        self.copies = checks.count("num_envs", copies, at_least=1)
        self.obs_format = check_format(obs_format)
        self.action_space = unit_space(env.action_space)
        self.finished = np.zeros((self.copies, env.n_agents), bool)
        self.over: Copies = np.zeros(self.copies, bool)
        self._last_in = ~self.finished
        self._state: State | None = None
        self._report: Any = None
        self._stream: np.random.Generator | None = None
        self._tools: Tools | None = None

    def __getstate__(self) -> dict[str, Any]:
        arrays = jax.tree.map(np.array, {"_state": self._state, "_report": self._report})
        state = vars(self) | arrays | {"_tools": None}
        if self._stream is None:  # with no seed, copies owe each other nothing but variety
            state["_root"] = draw_root(generator(None))
        return state

    @property
    def program(self) -> Program:
        return self._own_tools().program

    def draw_from(self, stream: np.random.Generator | None) -> None:
        """Let resets draw their episodes from `stream`, or each from fresh entropy."""
        self._stream = stream

    def reset(self) -> Report:
        """Start every copy afresh."""
        self._root = draw_root(self._stream or generator(None))
        self._played = np.zeros(self.copies, np.uint32)
        return self._keep(self._begin())

    def restart(self, which: Copies) -> Report:
        """Start these copies on their next episode. The others repeat their last report."""
        state = self._started()
        self._played = self._played + which
        return self._keep(self.program.choose(which, self._begin(), state))

    def parse(self, actions: Any, leading: tuple[int, ...]) -> np.ndarray:
        """Checked actions for `step`, from an array that has `leading` in place of (copies, N)."""
        shape = (*self.finished.shape, *self.action_space.shape)
        return checked(self.action_space, actions, leading).reshape(shape)

    def check_running(self, skip: Copies | None = None) -> State:
        if (self.over if skip is None else self.over & ~skip).any():
            raise ValueError(FINISHED)
        return self._started()

    def step(self, actions: np.ndarray, skip: Copies | None = None) -> Report:
        """Advance every copy, but for those to `skip`, which stand still and earn nothing."""
        before, program = self.check_running(skip), self.program
        state = program.step(before.playing, actions)
        if skip is not None and skip.any():
            state = program.hold(skip, before, state)
        return self._keep(state, stepped=True)

    def team_ends(self) -> tuple[Copies, Copies]:
        """Whether each team is terminated, and truncated: its last members to finish decide."""
        report, over = self.last_report(), self.over
        terminated = (report.terminated | ~self._last_in).all(1)
        truncated = (report.truncated & self._last_in).any(1)
        return terminated & over, truncated & over

    def central_obs(self) -> Array:
        """Each copy's view for a central critic, if `program.central_space` is not None."""
        return self.program.central_obs(self._started().playing)

    def last_report(self) -> Report:
        """Its observations are still on the device. The rest is NumPy's, and not to be changed."""
        self._started()
        return self._report

    def worlds(self) -> World:
        """The core's state, with a leading axis of copies."""
        return self.program.worlds(self._started().playing)

    def world(self, copy: int = 0) -> World:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[copy], self.worlds())

    def picture(self, copy: int = 0) -> UInt8[np.ndarray, "H W 3"]:
        from swarmsim.viz import Renderer  # loads Matplotlib

        renderers = self._own_tools().renderers
        if copy not in renderers:
            renderers[copy] = forks.build(Renderer, self.env)
        return renderers[copy].frame(self.world(copy))

    def _own_tools(self) -> Tools:
        process = os.getpid()
        if self._tools is None or self._tools.process != process:
            self._tools = Tools(process, _program(process, self.env, self.obs_format), {})
        return self._tools

    def _begin(self) -> State:
        return self.program.begin(self._root, np.arange(self.copies, dtype=np.uint32), self._played)

    def _started(self) -> State:
        if self._state is None:
            raise ValueError("the environment has not been reset; call reset first")
        return self._state

    def _keep(self, state: State, stepped: bool = False) -> Report:
        news = self.program.news.part(list(map(np.asarray, state.news)))
        report = Report(state.obs, *news[1:])
        if stepped and report.overloaded is not None and report.overloaded.any():
            raise ValueError(OVERLOADED)
        self.finished = report.terminated | report.truncated
        self.over = np.asarray(self.finished.all(1))
        self._last_in = np.where(self.over[:, None], self._last_in, ~self.finished)
        self._state, self._report = state, report
        return report


def check_render_mode(mode: str | None) -> str | None:
    return mode and checks.choice("render_mode", mode, RENDER_METADATA["render_modes"])


@functools.lru_cache(maxsize=32)
def _program(process: int, env: Env, obs_format: str) -> Program:
    """Equal environments compile once in each process."""
    return forks.build(Program, env, obs_format)
