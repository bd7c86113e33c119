"""Learning curves, drawn from saved runs."""

import textwrap
from collections.abc import Iterable

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from swarmsim.train.comparison import Experiment, experiments
from swarmsim.train.runs import Location
from swarmsim.viz import style
from swarmsim.viz.plots import save_figure

PANELS = {"coverage": "coverage at the end of an episode", "return": "return per agent"}


def plot_curves(directories: Iterable[Location], path: Location | None = None) -> Figure:
    """Coverage and return over training: the mean over seeds, and their range."""
    found = experiments(directories)
    with style.house_style():
        figure = Figure((8.4, 3.2 + 0.2 * len(found)), dpi=110, layout="constrained")
        coverage, returns = figure.subplots(1, 2)
        for axes, (name, title) in zip((coverage, returns), PANELS.items(), strict=True):
            _draw_panel(axes, found, name, title)
        coverage.yaxis.set_major_formatter(PercentFormatter(1))
        labels = [textwrap.fill(f"{label}, {_seeds(len(runs))}", 110) for label, runs in found]
        figure.legend(returns.lines, labels, loc="outside lower left", frameon=False)
        if path is not None:
            save_figure(figure, path)
    return figure


def _draw_panel(axes: Axes, found: list[Experiment], name: str, title: str) -> None:
    for index, experiment in enumerate(found):
        steps, curves = experiment.curves(name)
        color = style.group_color(index)
        axes.plot(steps, curves.mean(0), color=color, marker="o" if len(steps) == 1 else "")
        axes.fill_between(steps, curves.min(0), curves.max(0), color=color, alpha=0.18, lw=0)
    axes.set_title(title, loc="left", fontweight="bold")
    axes.set(xlabel="steps", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color=style.FAINT, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)


def _seeds(count: int) -> str:
    return "1 seed" if count == 1 else f"{count} seeds"
