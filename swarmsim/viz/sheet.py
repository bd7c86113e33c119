"""The page around the arena: a heading above and a legend below."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL.Image
from jaxtyping import Array, Float, UInt8
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox, IdentityTransform

from swarmsim.viz import style
from swarmsim.viz.legend import Key

POINTS_PER_INCH = 72
MARGIN, HEADING, LEGEND_ROW, FONT = 10, 32, 19, 12  # in pixels
LEGEND_COLUMN, MAX_KEYS = 150, 30


class Sheet:
    """What stays the same from frame to frame is drawn once, and copied."""

    def __init__(self, view: Float[Array, "2 2"], size: int, title: str, n_keys: int):
        """`view` holds the south-west and north-east corners of what to show."""
        extent = view[1] - view[0]
        inner = size - 2 * MARGIN
        width, height = np.maximum(np.round(inner * extent / extent.max()), 1).astype(int)
        self._columns = max(inner // LEGEND_COLUMN, 1)
        self._rows = math.ceil(min(n_keys, MAX_KEYS) / self._columns)
        left, bottom = (size - width) // 2, MARGIN + self._rows * LEGEND_ROW + 4
        total = bottom + height + HEADING
        total += total % 2  # video encoders want even sides

        # The half pixel keeps rounding from making the canvas one pixel short.
        inches = (np.array([size, total]) + 0.5) / POINTS_PER_INCH
        self._figure = figure = Figure(tuple(inches), POINTS_PER_INCH, facecolor=style.PAPER)
        self._canvas = FigureCanvasAgg(figure)
        box = Bbox.from_bounds(left, bottom, width, height)
        self.axes = figure.add_axes(box.transformed(figure.transFigure.inverted()).bounds)
        self.axes.set(xlim=view[:, 0], ylim=view[:, 1], xticks=[], yticks=[], facecolor=style.FLOOR)
        self.axes.spines[:].set(color=style.WALL, linewidth=2, position=("outward", 1))

        baseline = bottom + height + 11
        self._text(MARGIN, baseline, title, fontweight="bold")
        self._status = self._text(size - MARGIN, baseline, "", ha="right", animated=True)
        self._status.set_fontfamily("monospace")
        self._keys: Sequence[Key] | None = None

    def _text(self, x: float, y: float, text: str, **look: Any) -> Text:
        return self._figure.text(x, y, text, transform=IdentityTransform(), size=FONT + 1, **look)

    def clear(self, keys: Sequence[Key], status: str) -> None:
        """Start a frame with an empty arena."""
        if keys != self._keys:
            self._keys = keys
            with style.house_style():
                self._set_legend(keys[:MAX_KEYS])
                self._canvas.draw()
            self._background = self._canvas.copy_from_bbox(self._figure.bbox)
        self._canvas.restore_region(self._background)
        self._status.set_text(status)
        self._figure.draw_artist(self._status)

    def _set_legend(self, keys: Sequence[Key]) -> None:
        self._figure.legends.clear()
        samples = [key.sample() for key in keys]
        self._figure.legend(
            samples,
            [str(sample.get_label()) for sample in samples],
            loc="lower center",
            ncols=math.ceil(len(keys) / self._rows),
            fontsize=FONT,
            frameon=False,
            borderaxespad=0.3,
            handlelength=1.2,
            handletextpad=0.5,
            columnspacing=1.4,
        )

    def pixels(self) -> UInt8[np.ndarray, "H W 3"]:
        """A copy of the frame."""
        return np.array(PIL.Image.fromarray(np.asarray(self._canvas.buffer_rgba())).convert("RGB"))
