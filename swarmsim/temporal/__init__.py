"""Goals stated as formulas of temporal logic, and handcrafted rewards for them."""

from swarmsim.temporal.attach import monitored
from swarmsim.temporal.constraints import CONSTRAINTS, Constraint
from swarmsim.temporal.mission import MonitoredMission
from swarmsim.temporal.monitor import Monitor
from swarmsim.temporal.payments import AtEnd, Each, Native, Once

__all__ = [
    "CONSTRAINTS",
    "AtEnd",
    "Constraint",
    "Each",
    "Monitor",
    "MonitoredMission",
    "Native",
    "Once",
    "monitored",
]
