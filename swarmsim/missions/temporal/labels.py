"""The labels that every formula may use.

A label is `fn(prev, world, action, ctx)`, like a term, and gives one bool per agent or one for
all. Its `requires` names the ctx fields that it reads.
"""

from collections.abc import Callable

import equinox as eqx
from jaxtyping import Array, Bool

from swarmsim.base.parts import Part
from swarmsim.sensors.context import StepCtx
from swarmsim.world import World

type Label = Callable[[World, World, Array, StepCtx], Bool[Array, "*N"]]


class Flag(Part):
    """The ctx field of this name."""

    requires: str = eqx.field(static=True)

    def __call__(self, prev: World, world: World, action: Array, ctx: StepCtx) -> Bool[Array, "*N"]:
        return getattr(ctx, self.requires)


BUILT_IN: dict[str, Label] = {
    name: Flag(name) for name in ("on_objective", "collided", "connected")
}
