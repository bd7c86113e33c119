"""Discrete-element physics for spheres on a floor. It knows nothing of rewards or episodes."""

from swarmsim.physics.integrate import integrate
from swarmsim.physics.model import Physics

__all__ = ["Physics", "integrate"]
