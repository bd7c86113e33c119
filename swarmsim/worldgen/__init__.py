"""Arenas, walls and starting places."""

from swarmsim.worldgen.jitter import BoxSpawn, RingSpawn, check_ring
from swarmsim.worldgen.layout import Layout

__all__ = ["BoxSpawn", "Layout", "RingSpawn", "check_ring"]
