"""A fast swarm simulator for multi-agent reinforcement learning."""

from swarmsim.cell_maps import CellMaps, coverage_fraction
from swarmsim.comms import DiskTopology, GossipChannel, NullChannel
from swarmsim.context import StepCtx, derive
from swarmsim.env import Env, Step
from swarmsim.envs import (
    SPEC_VERSION,
    AutoReset,
    Environment,
    GridEnv,
    advance_action,
    list_envs,
    make,
    make_from,
    register_env,
    rollout,
)
from swarmsim.envs.parallel import batched
from swarmsim.envs.placement import place
from swarmsim.lattice import ACTION_DELTAS, N_ACTIONS, ActionId, Lattice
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
from swarmsim.motion import Dynamics, GridDynamics, NoCollision, SequentialClaim
from swarmsim.observations import GridObs, LidarObs, ObsBuilder, VectorObs, register_channel
from swarmsim.physics import Physics
from swarmsim.policies import Policy, random_policy, scripted_policy
from swarmsim.sensors import Lidar, Scan, covered_objectives
from swarmsim.spaces import Box, Discrete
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
    "DEFAULT_TERMS",
    "N_ACTIONS",
    "SPEC_VERSION",
    "ActionId",
    "Annotation",
    "Assignment",
    "AutoReset",
    "Body",
    "Box",
    "CellMaps",
    "ClusterSpawn",
    "Discrete",
    "DiskTopology",
    "Dynamics",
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
    "NoCollision",
    "NullChannel",
    "ObsBuilder",
    "OpenTerrain",
    "Path",
    "Physics",
    "Point",
    "Policy",
    "RandomKofN",
    "RandomWalls",
    "Region",
    "RewardTerm",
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
    "list_envs",
    "make",
    "make_from",
    "place",
    "random_policy",
    "register_channel",
    "register_env",
    "rollout",
    "scripted_policy",
]
