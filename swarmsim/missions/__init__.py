"""What is rewarded, and when an episode ends."""

from swarmsim.missions.coverage import LidarCoverage
from swarmsim.missions.mission import Mission
from swarmsim.missions.term import RewardTerm, StatefulTerm

__all__ = ["LidarCoverage", "Mission", "RewardTerm", "StatefulTerm"]
