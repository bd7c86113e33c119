"""What agents see."""

from swarmsim.observations.builder import ObsBuilder
from swarmsim.observations.grid import GridObs, VectorObs, register_channel
from swarmsim.observations.lidar import LidarObs

__all__ = ["GridObs", "LidarObs", "ObsBuilder", "VectorObs", "register_channel"]
