"""Ready-made environments, and the ways to run them."""

from swarmsim.envs.autoreset import AutoReset
from swarmsim.envs.discretize import RECIPE, discretize, discretized
from swarmsim.envs.facade import Environment, advance_action
from swarmsim.envs.grid import GridEnv, comm_coverage, empty
from swarmsim.envs.registry import SPEC_VERSION, list_envs, make, make_from, register_env
from swarmsim.envs.rollout import rollout
from swarmsim.envs.swarm import swarm_navigator, swarm_roller
from swarmsim.recipe import add_common_settings
from swarmsim.temporal import monitored

add_common_settings(("formula", "constraint", "reward_mode"), monitored)
register_env(RECIPE, discretized)
register_env("empty", empty)
register_env("comm-coverage", comm_coverage)
register_env("swarmRoller", swarm_roller)
register_env("swarmNavigator", swarm_navigator)

__all__ = [
    "SPEC_VERSION",
    "AutoReset",
    "Environment",
    "GridEnv",
    "advance_action",
    "discretize",
    "list_envs",
    "make",
    "make_from",
    "register_env",
    "rollout",
]
