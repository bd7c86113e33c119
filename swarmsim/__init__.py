"""A fast swarm simulator for multi-agent reinforcement learning."""

from swarmsim.context import StepCtx, derive
from swarmsim.env import Env, Step
from swarmsim.envs import (
    AutoReset,
    Environment,
    advance_action,
    list_envs,
    make,
    make_from,
    register_env,
    rollout,
)
from swarmsim.lattice import Lattice
from swarmsim.missions import LidarCoverage, Mission, RewardTerm, StatefulTerm
from swarmsim.observations import LidarObs, ObsBuilder
from swarmsim.physics import Physics
from swarmsim.policies import Policy, random_policy
from swarmsim.sensors import Lidar, Scan, covered_objectives
from swarmsim.spaces import Box, Discrete
from swarmsim.world import Body, World

__all__ = [
    "AutoReset",
    "Body",
    "Box",
    "Discrete",
    "Env",
    "Environment",
    "Lattice",
    "Lidar",
    "LidarCoverage",
    "LidarObs",
    "Mission",
    "ObsBuilder",
    "Physics",
    "Policy",
    "RewardTerm",
    "Scan",
    "StatefulTerm",
    "Step",
    "StepCtx",
    "World",
    "advance_action",
    "covered_objectives",
    "derive",
    "list_envs",
    "make",
    "make_from",
    "random_policy",
    "register_env",
    "rollout",
]
