"""Many frames under one request: from a world to the solver's arrays, and back."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from swarmsim.kernels.batching import largest, on_cpu, with_reference
from swarmsim.kernels.nearby import Search, is_small, searching
from swarmsim.physics import pace
from swarmsim.physics.footing import kinds_of
from swarmsim.physics.frame import Footing, Kinds, Motion, Setting, Vector
from swarmsim.physics.loops import Progress, run_all_pairs, run_neighbor_list
from swarmsim.physics.model import Physics
from swarmsim.physics.pace import MAX_REQUEST, Pace
from swarmsim.physics.pairs import Touched
from swarmsim.physics.walls import Walls
from swarmsim.world import NOBODY, Body, World
from swarmsim.world.walls import Obstacles

MOVING = ("center", "residue", "velocity", "spin", "drive", "heading")


class Scene(NamedTuple):
    """What the physics reads of a world."""

    bodies: Body
    """The agents, and then the objects."""
    absent: Bool[Array, " N"] | None
    bounds: Float[Array, "2 2"]
    obstacles: Obstacles | None
    pace: Pace
    touched: Touched

    @classmethod
    def of(cls, world: World) -> Scene:
        n = 0 if world.objects is None else len(world.objects.radius)

        def joined(name: str) -> Array | None:
            own = getattr(world.body, name)
            others = None if own is None or not n else getattr(world.objects, name)
            return _padded(own, n) if others is None else jnp.concatenate([own, others])

        touched = world.touched
        if touched is not None:
            touched = jnp.pad(touched, ((0, 0), (0, n)), constant_values=NOBODY)
        return cls(
            Body(**{name: joined(name) for name in (*MOVING, "radius", "mass")}),  # type: ignore[arg-type]
            _padded(world.absent, n),
            world.bounds,
            Obstacles.of(world),
            Pace.at_rest() if world.pace is None else world.pace,
            touched,
        )


class Outcome(NamedTuple):
    """What it changes."""

    moved: dict[str, Array]
    pace: Pace
    touched: Touched
    overloaded: Bool[Array, ""]


def integrate(
    physics: Physics,
    world: World,
    request: Float[Array, "N axes"],
    n_frames: int,
    n_allowed: Int[Array, ""] | int,
    footing: Footing | None = None,
) -> World:
    """`world` after the agents have held `request` for `n_frames`, or `n_allowed` if fewer.

    Its bodies and objects move, and it latches who has touched whom and whether it is overloaded.
    A `footing` says what the request does, if it is not a sphere's torque or a disc's force.
    """
    scene, n, dtype = Scene.of(world), world.n_agents, world.bounds.dtype
    total = len(scene.bodies.radius)
    cap = min(physics.max_substeps, (2**31 - 1) // max(n_frames, 1))
    run: Callable[..., Outcome] = partial(_integrate, partial(run_all_pairs, n_frames, cap), cap)
    # An accelerator wants fixed trip counts, and has arithmetic to spare for a small swarm.
    if physics.collider == "neighbor_list" and (on_cpu() or not is_small(total, total)):
        run = searching(partial(_integrate_listed, cap), total, total, reference=run)
    else:
        run = with_reference(run, run)
    parts = physics, kinds_of(physics, n, total > n, footing)
    request = jnp.pad(request, ((0, total - n), (0, 3 - request.shape[1]))).astype(dtype)
    n_allowed = jnp.clip(jnp.asarray(n_allowed, jnp.int32), 0, n_frames)
    parts = jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), parts)
    moved, pace, touched, overloaded = run(*parts, scene, request, n_allowed)

    body = world.body.replace(**{name: array[:n] for name, array in moved.items()})
    if world.lattice is not None:
        body = body.replace(position=world.lattice.cells(body.center))
    if total > n:
        passive = {name: array[n:] for name, array in moved.items() if name != "heading"}
        world = world.replace(objects=world.objects.replace(**passive))
    return world.replace(
        body=body,
        pace=None if world.pace is None else pace,
        touched=None if touched is None else touched[:, :n],
        overloaded=None if world.overloaded is None else world.overloaded | overloaded,
        frame_count=world.frame_count + n_allowed,
    )


def _padded(array: Array | None, n: int) -> Array | None:
    if array is None or not n:
        return array
    return jnp.concatenate([array, jnp.zeros((n, *array.shape[1:]), array.dtype)])


def _integrate_listed(cap: int, search: Search, *args: Any) -> Outcome:
    return _integrate(partial(run_neighbor_list, search), cap, *args)


def _integrate(
    run: Callable[[Setting, Progress, Array], Progress],
    cap: int,
    physics: Physics,
    kinds: Kinds,
    scene: Scene,
    request: Array,
    n_frames: Array,
) -> Outcome:
    body, absent, held = scene.bodies, scene.absent, scene.pace
    too_large = (abs(request) > MAX_REQUEST) & (True if absent is None else ~absent[:, None])
    request = request.clip(-MAX_REQUEST, MAX_REQUEST)
    origin, start = _unpack(physics, body)
    drives = tuple(request.T), tuple(body.drive.T)
    if absent is not None:  # so that they have no say in the neighbour list
        drives, velocity = jax.tree.map(partial(jnp.where, absent, 0), (drives, start.velocity))
        start = start._replace(velocity=velocity)

    seconds = n_frames.astype(request.dtype) * physics.dt
    speeds = pace.reachable_speed(
        *lax.stop_gradient((physics, kinds, start, body.mass, drives, seconds, scene.bounds))
    )
    plan = pace.plan(*lax.stop_gradient((physics, held, body, absent, speeds)), cap)
    substeps = jnp.where(n_frames > 0, plan.substeps, held.substeps)
    lightest = pace.least(body.mass, absent)
    stiffness = pace.stiffness(physics, lightest, substeps)
    hardest = pace.RESOLVED * lightest * (cap / physics.dt) ** 2
    requested, first_drive = jax.tree.map(lambda drive: drive * plan.throttle, drives)
    setting = Setting(
        physics=physics,
        kinds=kinds,
        substeps=substeps,
        dt=jnp.divide(physics.dt, substeps.astype(request.dtype)),
        stiffness=jnp.where(plan.overloaded, jnp.minimum(stiffness, hardest), stiffness),
        stride=plan.stride,
        gain=jnp.broadcast_to(speeds[1], body.mass.shape),
        rounding=4 * jnp.finfo(request.dtype).eps * largest(abs(scene.bounds)),
        origin=origin,
        radius=body.radius,
        mass=body.mass,
        absent=absent,
        request=requested,
        first_drive=first_drive,
        walls=Walls.around(origin, body.radius, scene.bounds, scene.obstacles),
    )
    start = start._replace(
        velocity=tuple(v.clip(-plan.top_speed, plan.top_speed) for v in start.velocity),
        leeway=setting.walls.no_leeway(),
    )
    relief = 1 - pace.hardness(physics, held.substeps) / pace.hardness(physics, substeps)
    progress = Progress(jnp.int32(0), start, scene.touched, held.overlap, relief)

    end = run(setting, progress, n_frames * substeps)

    moved = _pack(setting, end.motion, body, scene.bounds)
    if absent is not None:
        moved = {
            name: jnp.where(absent, getattr(body, name).T, array.T).T
            for name, array in moved.items()
        }
    overloaded = (plan.overloaded | too_large.any()) & (n_frames > 0)
    return Outcome(moved, Pace(substeps, end.overlap), end.touched, overloaded)


def _unpack(physics: Physics, body: Body) -> tuple[Vector, Motion]:
    x, y, z = body.center.T
    origin, axes = (x, y, body.radius if physics.rolling else z), 3 if physics.rolling else 2
    shift, facing = (*body.residue.T[:2], z - origin[2]), ()
    if body.heading is not None:
        facing = jnp.cos(body.heading), jnp.sin(body.heading), jnp.zeros_like(x)  # type: ignore[assignment]
    velocity, fade = tuple(body.velocity.T), jnp.ones((), x.dtype)
    return origin, Motion(shift[:axes], velocity[:axes], tuple(body.spin.T), facing, fade)


def _pack(setting: Setting, end: Motion, body: Body, bounds: Array) -> dict[str, Array]:
    axes = len(end.shift)
    base = jnp.stack(setting.origin, 1)
    shift = jnp.stack((*end.shift, jnp.zeros_like(setting.radius))[:3], 1)
    # The barrier keeps XLA from simplifying the rounding error to zero.
    center = lax.optimization_barrier(base + shift)
    moved = {
        # Only a body that crosses the whole arena in one step can outrun its bounce.
        "center": center.at[:, :2].set(center[:, :2].clip(bounds[0], bounds[1])),
        "residue": lax.stop_gradient(shift - (center - base)).at[:, 2].set(0),
        "velocity": jnp.stack(end.velocity + tuple(body.velocity.T[axes:]), 1),
        "spin": jnp.stack(end.spin, 1),
        "drive": jnp.stack(setting.drive(end.fade), 1),
    }
    if end.facing:
        heading = body.heading + end.facing[2]
        moved["heading"] = heading - 2 * jnp.pi * jnp.round(heading / (2 * jnp.pi))
    return moved
