"""Goals stated as formulas of temporal logic, and handcrafted rewards for them."""

from swarmsim.temporal.monitor import Monitor

__all__ = ["Monitor"]
