"""The cells, painted straight into pixels, which is several times faster than `imshow`."""

import numpy as np
import PIL.Image
from jaxtyping import Float, UInt8
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgb

from swarmsim.viz import style
from swarmsim.viz.layers import Layer
from swarmsim.viz.scene import Scene

RULED_CELL = 7  # in pixels; smaller cells get no lines between them
RULE_SHADE = 0.93


class Pixels(Artist):
    """An image that covers its axes pixel for pixel."""

    rgba: UInt8[np.ndarray, "H W 4"]

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        left, bottom = np.round(self.axes.bbox.p0)
        renderer.draw_image(renderer.new_gc(), left, bottom, self.rgba[::-1])


class Floor(Layer):
    def build(self) -> None:
        self._pixels = self.add(Pixels())

    def draw(self, scene: Scene) -> None:
        if scene.wall is None:
            return
        (rows, columns), (width, height) = scene.wall.shape, map(round, self.axes.bbox.size)
        cells = PIL.Image.fromarray(self._colors(scene).round().astype(np.uint8)).convert("RGBA")
        # Averaging keeps thin walls visible in a map with more cells than pixels.
        resample = PIL.Image.Resampling.BOX if columns > width else PIL.Image.Resampling.NEAREST
        image = np.array(cells.resize((width, height), resample))
        if width >= RULED_CELL * columns:
            for lines, n_cells in ((image, rows), (image.swapaxes(0, 1), columns)):
                edges = np.ceil(np.arange(1, n_cells) * len(lines) / n_cells - 0.5).astype(int)
                lines[edges, :, :3] = lines[edges, :, :3] * RULE_SHADE
        # The arena may end inside the last row and column of cells.
        east, south = abs(scene.bounds[::-1].diagonal() - scene.view.diagonal()) * self.scale
        image[round(south) :, :, :3] = image[:, round(east) :, :3] = 255 * np.array(
            to_rgb(style.WALL)
        )
        self._pixels.rgba = image
        self.show(self._pixels)

    def _colors(self, scene: Scene) -> Float[np.ndarray, "H W 3"]:
        assert scene.wall is not None
        kinds = np.where(scene.wall, 2, 0 if scene.covered_cells is None else scene.covered_cells)
        palette = [to_rgb(color) for color in (style.FLOOR, style.COVERED_CELL, style.WALL)]
        colors = np.array(palette, np.float32)[kinds]
        for tag, mask in scene.marks.regions.items():
            colors[mask] += style.REGION_OPACITY * (to_rgb(self.looks[tag].color) - colors[mask])
        return 255 * colors
