"""LiDAR, and coverage from true positions."""

from swarmsim.sensors.coverage import covered_objectives, objective_coverage, on_objective
from swarmsim.sensors.lidar import Lidar, Scan

__all__ = ["Lidar", "Scan", "covered_objectives", "objective_coverage", "on_objective"]
