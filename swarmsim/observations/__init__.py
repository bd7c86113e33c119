"""What agents see."""

from swarmsim.observations.builder import ObsBuilder
from swarmsim.observations.lidar import LidarObs

__all__ = ["LidarObs", "ObsBuilder"]
