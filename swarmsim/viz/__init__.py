"""Pictures of any environment. Nothing here needs a display."""

from swarmsim.viz.animation import animate, animate_side_by_side, save_gif, side_by_side
from swarmsim.viz.plots import plot_coverage
from swarmsim.viz.renderer import Renderer

__all__ = [
    "Renderer",
    "animate",
    "animate_side_by_side",
    "plot_coverage",
    "save_gif",
    "side_by_side",
]
