"""What is rewarded, and when an episode ends."""

from swarmsim.missions.annotations import Annotation, Path, Point, Region
from swarmsim.missions.assignment import Assignment, FixedAssignment, RandomKofN
from swarmsim.missions.coverage import LidarCoverage
from swarmsim.missions.custom import as_mission
from swarmsim.missions.grouped import GroupedMission, assign_groups, check_groups
from swarmsim.missions.mission import Mission
from swarmsim.missions.term import RewardTerm, StatefulTerm

__all__ = [
    "Annotation",
    "Assignment",
    "FixedAssignment",
    "GroupedMission",
    "LidarCoverage",
    "Mission",
    "Path",
    "Point",
    "RandomKofN",
    "Region",
    "RewardTerm",
    "StatefulTerm",
    "as_mission",
    "assign_groups",
    "check_groups",
]
