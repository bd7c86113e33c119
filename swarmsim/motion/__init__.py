"""How actions move bodies."""

from swarmsim.motion.driven import DrivenDynamics
from swarmsim.motion.dynamics import Dynamics

__all__ = ["DrivenDynamics", "Dynamics"]
