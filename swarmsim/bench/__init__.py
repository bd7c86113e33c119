"""How fast each scenario runs through each interface. docs/performance.md has the method."""

from swarmsim.bench.interfaces import INTERFACES
from swarmsim.bench.matrix import FULL, QUICK, Cell, cells
from swarmsim.bench.scenarios import SCENARIOS
from swarmsim.bench.timing import Result, measure, measure_apart

__all__ = [
    "FULL",
    "INTERFACES",
    "QUICK",
    "SCENARIOS",
    "Cell",
    "Result",
    "cells",
    "measure",
    "measure_apart",
]
