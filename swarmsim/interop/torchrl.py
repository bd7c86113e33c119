"""A batched TorchRL environment. Its observations are JAX's own buffers, shared by DLPack."""

from typing import Any

import numpy as np
import torch
from tensordict import TensorDict, TensorDictBase
from torchrl.data import Binary, Bounded, Categorical, Composite, TensorSpec, Unbounded
from torchrl.envs import EnvBase

from swarmsim.core.env import Env
from swarmsim.interop.actions import agent_names, is_bounded
from swarmsim.interop.episodes import Report
from swarmsim.interop.program import generator
from swarmsim.interop.runner import Runner
from swarmsim.world.spaces import Discrete, Space

GROUP = "agents"
ENDS = ("done", "terminated", "truncated")


class SwarmTorchEnv(EnvBase):
    """Each agent's entries are under "agents". The flags at the root are the whole team's.

    Only those are in `done_spec`. TorchRL gives each level of it a reset key, and transforms such
    as `CatFrames` want one; so an agent's own flags are declared among its observations.
    """

    def __init__(self, env: Env, num_envs: int, device: Any, obs_format: str):
        runner = Runner(env, num_envs, obs_format)
        if device is None:
            device = "cuda" if runner.program.platform == "gpu" else "cpu"
        super().__init__(device=device, batch_size=torch.Size([runner.copies]))
        self.runner = runner
        self._set_seed(None)
        self.group_map = {GROUP: agent_names(env.n_agents)}
        teams, agents = self.batch_size, runner.finished.shape
        program, actions = runner.program, runner.action_space

        def grouped(**specs: TensorSpec) -> Composite:
            return Composite({GROUP: Composite(specs, shape=agents)}, shape=teams)

        def flags(shape: tuple[int, ...]) -> dict[str, TensorSpec]:
            return {name: Categorical(2, (*shape, 1), dtype=torch.bool) for name in ENDS}

        info = Composite({n: Unbounded((*agents, 1)) for n in program.info_names}, shape=agents)
        observation = _spec(program.observation_space, agents)
        observed = grouped(observation=observation, info=info, **flags(agents))
        if program.has_masks:
            shape = (*agents, actions.n)  # type: ignore[union-attr]
            observed[GROUP, "action_mask"] = Binary(shape=shape, dtype=torch.bool)
        if program.central_space is not None:
            observed["state"] = _spec(program.central_space, teams)
        self.observation_spec = observed
        self.action_spec = grouped(action=_spec(actions, agents))
        self.reward_spec = grouped(reward=Unbounded((*agents, 1)))
        self.done_spec = Composite(flags(teams), shape=teams)

    def _set_seed(self, seed: int | None) -> None:
        self.runner.draw_from(None if seed is None else generator(seed))
        self._newly_seeded = True

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: object) -> TensorDictBase:
        which = self._flags(tensordict, "_reset")
        if which is None or (self._newly_seeded and which.all()):
            self._newly_seeded = False
            return self._as_tensordict(self.runner.reset())
        return self._as_tensordict(self.runner.restart(which))

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        runner, actions = self.runner, tensordict.get((GROUP, "action"), None)
        if actions is None:
            raise ValueError(f"no actions; put every agent's under the key {(GROUP, 'action')}")
        actions = runner.parse(actions.numpy(force=True), runner.finished.shape)
        # `rollout(break_when_all_done=True)` leaves this mark in a group, and then trips over it.
        tensordict.pop((GROUP, "_neg_step"), None)
        stepping = self._flags(tensordict, "_step")
        report = runner.step(actions, skip=None if stepping is None else ~stepping)
        return self._as_tensordict(report, reward=torch.tensor(report.reward)[..., None])

    def render(self) -> np.ndarray:
        """A picture of the first swarm."""
        return self.runner.picture()

    def _flags(self, tensordict: TensorDictBase | None, key: str) -> np.ndarray | None:
        flags = None if tensordict is None else tensordict.get(key, None)
        return None if flags is None else flags.numpy(force=True).reshape(self.runner.copies)

    def _as_tensordict(self, report: Report, **agents: torch.Tensor) -> TensorDictBase:
        runner, shared = self.runner, torch.from_dlpack
        info = {name: torch.tensor(value)[..., None] for name, value in report.info.items()}
        agents |= self._ends(report.terminated, report.truncated)
        agents |= {"observation": shared(report.obs), "info": self._pack(info, 2)}
        if report.action_mask is not None:
            agents["action_mask"] = torch.tensor(report.action_mask)
        teams = {GROUP: self._pack(agents, 2), **self._ends(*runner.team_ends())}
        if runner.program.central_space is not None:
            teams["state"] = shared(runner.central_obs())
        return self._pack(teams, 1)

    def _ends(self, terminated: np.ndarray, truncated: np.ndarray) -> dict[str, torch.Tensor]:
        terminated, truncated = np.array(terminated)[..., None], np.array(truncated)[..., None]
        flags = terminated | truncated, terminated, truncated
        return {n: torch.from_numpy(f) for n, f in zip(ENDS, flags, strict=True)}

    def _pack(self, entries: dict, n_axes: int) -> TensorDict:
        return TensorDict(entries, self.runner.finished.shape[:n_axes], self.device)


def _spec(space: Space, leading: tuple[int, ...]) -> TensorSpec:
    if isinstance(space, Discrete):
        return Categorical(space.n, leading)
    shape = (*leading, *space.shape)
    if not is_bounded(space):  # TorchRL cannot sample between infinite bounds
        return Unbounded(shape)
    return Bounded(torch.tensor(space.low).expand(shape), torch.tensor(space.high).expand(shape))
