"""A fast swarm simulator for multi-agent reinforcement learning."""

import importlib
from typing import Any

import jax

from swarmsim import games, lattice, terms
from swarmsim.cell_maps import CellMaps, coverage_fraction
from swarmsim.comms import DiskTopology, GossipChannel, NullChannel
from swarmsim.context import StepCtx, derive
from swarmsim.diagnostics import energy, largest_overlap, momentum
from swarmsim.env import Env, Step
from swarmsim.envs import (
    SPEC_VERSION,
    AutoReset,
    Environment,
    GridEnv,
    advance_action,
    discretize,
    list_envs,
    make,
    make_from,
    register_env,
    rollout,
)
from swarmsim.envs.parallel import batched
from swarmsim.envs.placement import place
from swarmsim.lattice import N_ACTIONS, ActionId, Lattice
from swarmsim.missions import (
    Annotation,
    Assignment,
    FixedAssignment,
    GroupedMission,
    LidarCoverage,
    Mission,
    Path,
    Point,
    RandomKofN,
    Region,
    RewardTerm,
    StatefulTerm,
)
from swarmsim.motion import (
    DrivenDynamics,
    Dynamics,
    GridDynamics,
    NoCollision,
    RollerDynamics,
    SequentialClaim,
)
from swarmsim.observations import GridObs, LidarObs, ObsBuilder, VectorObs, register_channel
from swarmsim.physics import Physics
from swarmsim.policies import Policy, random_policy, scripted_policy
from swarmsim.sensors import Lidar, Scan, covered_objectives
from swarmsim.spaces import Box, Discrete
from swarmsim.temporal import (
    CONSTRAINTS,
    AtEnd,
    Constraint,
    Each,
    Monitor,
    MonitoredMission,
    Native,
    Once,
    monitored,
)
from swarmsim.terms import DEFAULT_TERMS
from swarmsim.world import Body, World
from swarmsim.worldgen import (
    ClusterSpawn,
    FixedSpawn,
    MapFile,
    OpenTerrain,
    RandomWalls,
    Rooms,
    ScatterSpawn,
)

__all__ = [
    "ACTION_DELTAS",
    "CONSTRAINTS",
    "DEFAULT_TERMS",
    "N_ACTIONS",
    "SPEC_VERSION",
    "ActionId",
    "Annotation",
    "Assignment",
    "AtEnd",
    "AutoReset",
    "Body",
    "Box",
    "CellMaps",
    "ClusterSpawn",
    "Constraint",
    "Discrete",
    "DiskTopology",
    "DrivenDynamics",
    "Dynamics",
    "Each",
    "Env",
    "Environment",
    "FixedAssignment",
    "FixedSpawn",
    "GossipChannel",
    "GridDynamics",
    "GridEnv",
    "GridObs",
    "GroupedMission",
    "Lattice",
    "Lidar",
    "LidarCoverage",
    "LidarObs",
    "MapFile",
    "Mission",
    "Monitor",
    "MonitoredMission",
    "Native",
    "NoCollision",
    "NullChannel",
    "ObsBuilder",
    "Once",
    "OpenTerrain",
    "Path",
    "Physics",
    "Point",
    "Policy",
    "RandomKofN",
    "RandomWalls",
    "Region",
    "RewardTerm",
    "RollerDynamics",
    "Rooms",
    "Scan",
    "ScatterSpawn",
    "SequentialClaim",
    "StatefulTerm",
    "Step",
    "StepCtx",
    "VectorObs",
    "World",
    "advance_action",
    "batched",
    "coverage_fraction",
    "covered_objectives",
    "derive",
    "discretize",
    "energy",
    "games",
    "largest_overlap",
    "list_envs",
    "load_policy",
    "make",
    "make_from",
    "momentum",
    "monitored",
    "place",
    "random_policy",
    "register_channel",
    "register_env",
    "rollout",
    "scripted_policy",
    "terms",
]


def __getattr__(name: str) -> Any:
    """The names that would start JAX's back end, or load the trainer, if imported at once."""
    if name == "ACTION_DELTAS":  # a JAX array, so that traced actions can index it
        with jax.ensure_compile_time_eval():
            return jax.numpy.asarray(lattice.ACTION_DELTAS)
    if name == "load_policy":
        return importlib.import_module("swarmsim.train").load_policy
    raise AttributeError(f"module 'swarmsim' has no attribute {name!r}")
