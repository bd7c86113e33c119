"""Draws the cost of an action against the swarm's size: python benchmarks/scaling.py OUT.png

JaxDEM is drawn too if it can be imported, with whichever of its colliders is fastest at each size.
"""

import importlib.util
import sys

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from swarmsim.cli.bench import Cell, measure
from swarmsim.cli.bench.timing import time_calls

SIZES = (4, 16, 64, 256, 1024, 10_240, 102_400)
PEER_SIZES = SIZES[:5]  # its scans test every pair


def ours(agents, crowded):
    return measure(Cell("roller", "step", agents, 1, crowded)).rate


def jaxdem(agents):
    from jaxdem_task import COLLIDERS, prepare

    colliders = COLLIDERS if agents > 64 else ["naive"]
    return max(time_calls(prepare(agents, 1, name), 1.0).rate for name in colliders)


def main(path):
    curves = {
        "swarmsim": {n: ours(n, crowded=False) for n in SIZES},
        "swarmsim, pressed into a corner": {n: ours(n, crowded=True) for n in SIZES},
    }
    if importlib.util.find_spec("jaxdem"):
        curves["JaxDEM"] = {n: jaxdem(n) for n in PEER_SIZES}

    figure = Figure(figsize=(7, 3.8), dpi=100, layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", title="One swarmRoller environment")
    for label, rates in curves.items():
        print(label, {n: round(rate, 1) for n, rate in rates.items()})
        axes.plot(list(rates), [1e6 / rate / n for n, rate in rates.items()], "o-", label=label)
    axes.set(xlabel="agents, at the default density", ylabel="µs per agent per action")
    axes.set_xticks(SIZES, [f"{n:,}" for n in SIZES])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
