"""Arenas, walls and starting places."""

from swarmsim.worldgen.jitter import BoxSpawn, RingSpawn, check_ring
from swarmsim.worldgen.layout import Layout
from swarmsim.worldgen.spawns import ClusterSpawn, FixedSpawn, ScatterSpawn
from swarmsim.worldgen.terrain import MapFile, OpenTerrain, RandomWalls, Rooms, Terrain

__all__ = [
    "BoxSpawn",
    "ClusterSpawn",
    "FixedSpawn",
    "Layout",
    "MapFile",
    "OpenTerrain",
    "RandomWalls",
    "RingSpawn",
    "Rooms",
    "ScatterSpawn",
    "Terrain",
    "check_ring",
]
