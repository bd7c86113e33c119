"""Quantities derived once per action and shared by terms, missions and observations.

Each part names what it `requires`. `FIELDS` says how a field is computed, from which other
fields, and what the environment must have for it. Nothing else is computed.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, Self

import equinox as eqx
from jaxtyping import Array, Bool, Float

from swarmsim import checks
from swarmsim.sensors import Lidar, Scan, on_objective
from swarmsim.world import NOBODY, World, optional


class StepCtx(eqx.Module):
    """Facts about the step just taken. A field of `FIELDS` is None unless it was required."""

    scan: Scan = optional()
    on_objective: Bool[Array, " N"] = optional()
    """Whether an objective lies within my radius."""
    collisions: Float[Array, " N"] = optional()
    """Peers that I touched during the action; on the grid, peers on my cell."""

    action: Array = optional()
    out_of_frames: Bool[Array, ""] = optional()
    """Whether the physics has reached its frame limit."""
    terminated: Bool[Array, " N"] = optional()
    truncated: Bool[Array, " N"] = optional()
    done: Bool[Array, " N"] = optional()
    """The end flags are there for rewards, which come after `Mission.update` and `done`."""

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


class Sources(NamedTuple):
    """What providers compute from."""

    prev: World
    world: World
    lidar: Lidar


class Field(NamedTuple):
    provide: Callable[[Sources, StepCtx], Any] | None = None
    """None for what the environment supplies itself."""
    reads: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()


def _collisions(sources: Sources, ctx: StepCtx) -> Float[Array, " N"]:
    return (sources.world.touched != NOBODY).sum(0).astype("float32")


# A field comes after those that it reads.
FIELDS = {
    "scan": Field(lambda sources, ctx: sources.lidar.scan(sources.world)),
    "on_objective": Field(lambda sources, ctx: on_objective(sources.world)),
    "collisions": Field(_collisions),
    **dict.fromkeys(("action", "out_of_frames", "terminated", "truncated", "done"), Field()),
}

# What a field can need, and how an environment gets it.
NEEDS: dict[str, str] = {}


def with_dependencies(requires: Iterable[str]) -> frozenset[str]:
    """`requires` and all that those fields read. An unknown field is an error."""
    fields = {checks.choice("ctx field", name, FIELDS) for name in checks.names(requires)}
    return frozenset(fields).union(*(with_dependencies(FIELDS[name].reads) for name in fields))


def check_available(requires: Iterable[str], has: Collection[str]) -> None:
    """Refuse a field that an environment with only `has` cannot provide."""
    for name in sorted(with_dependencies(requires)):
        for need in FIELDS[name].needs:
            if need not in has:
                raise ValueError(f"a term or observation requires {name!r}, which {NEEDS[need]}")


def derive(
    prev: World, world: World, requires: Iterable[str], *, lidar: Lidar | None = None
) -> StepCtx:
    """The required fields for the step from `prev` to `world`."""
    sources = Sources(prev, world, lidar or Lidar())
    wanted, ctx = with_dependencies(requires), StepCtx()
    for name, field in FIELDS.items():
        if name in wanted and field.provide:
            ctx = ctx.replace(**{name: field.provide(sources, ctx)})
    return ctx
