"""Episodes on disk.

A trajectory is what `rollout` returns, for one episode or, under `vmap`, for a batch. Its file
holds each array by name, and an outline in JSON: the format, the environment's spec, and where
each array belongs. The worlds' own structure comes from the environment, so none is stored.
"""

import functools
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from swarmsim.base import checks, files
from swarmsim.core.env import Env
from swarmsim.core.registry import make_from
from swarmsim.policies import as_policy
from swarmsim.run import packing
from swarmsim.run.autoreset import AutoReset
from swarmsim.run.parallel import batched
from swarmsim.run.rollout import Cursor, start, unroll
from swarmsim.world import World

FORMAT = 1
OUTLINE = "swarmsim.trajectory"
"""The array that holds the outline, and by which the file is known."""

Trajectory = dict[str, Any]


def save_trajectory(
    path: str | PathLike[str],
    env: Env,
    trajectory: Mapping[str, Any],
    *,
    key: PRNGKeyArray | None = None,
) -> Path:
    """Write what `rollout` returned, or a batch of those, with the spec of `env`.

    `key` is the rollout's, or the batch's keys. It is stored as the entry "key", and lets `replay`
    draw the same noise. The file is written whole or not at all.
    """
    batch, _ = extent(env, trajectory)
    entries = dict(trajectory) if key is None else {**trajectory, "key": key}
    if "key" in entries and _typed(entries["key"]).shape != batch:
        raise ValueError(f"key must hold one key for each episode, in the shape {batch}")
    outline, arrays = packing.pack(entries, len(batch) + 1)
    if "world" in entries:
        packing.check_fit(entries["world"], _first_world(env), len(batch) + 1)
    outline |= {"format": FORMAT, "env": spec_of(env), "resets": env is not env.unwrapped}
    if outline["env"] is None:
        checks.warn(f"this environment has no spec, so load {path} with load_trajectory(path, env)")
    arrays[OUTLINE] = np.frombuffer(json.dumps(outline).encode(), np.uint8)
    files.write_arrays(Path(path), arrays)
    return Path(path)


def load_trajectory(path: str | PathLike[str], env: Env | None = None) -> tuple[Env, Trajectory]:
    """The environment and the trajectory in a file, with read-only NumPy arrays.

    Give `env` if the file has no spec, because its environment was not made by name.
    """
    env, stored = open_trajectory(path, env)
    return env, jax.tree.map(lambda array: array[()], stored)


def open_trajectory(path: str | PathLike[str], env: Env | None = None) -> tuple[Env, Trajectory]:
    """As `load_trajectory`, but each array stays on disk until it is indexed with slices."""
    path = Path(path)
    if not path.is_file():
        raise ValueError(f"there is no trajectory file {path}")
    try:
        arrays = files.open_arrays(path)
        if OUTLINE not in arrays:
            raise files.Damaged("it holds other arrays")
        outline = json.loads(arrays.pop(OUTLINE)[()].tobytes())
        found = outline["format"]
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a trajectory ({error}); "
            "save_trajectory and `swarmsim run --save` write those"
        ) from error
    files.check_format(path, found, FORMAT)
    try:
        env = _env_of(outline) if env is None else env
        model = _first_world(env)
        trajectory = packing.unpack(outline, arrays, model)
        batch, _ = extent(env, trajectory)
        if "world" in trajectory:
            packing.check_fit(trajectory["world"], model, len(batch) + 1)
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    return env, trajectory


def replay(env: Env, trajectory: Mapping[str, Any]) -> Trajectory:
    """Take the recorded actions again, and return the "world", "reward" and "done" that follow.

    With an entry "key", the episode draws its noise as the rollout did. Without, any noise is new,
    and the worlds must have been recorded with `keep="all"`.
    """
    batch, n_actions = extent(env, trajectory)
    if not n_actions or "action" not in trajectory or not trajectory.keys() & {"key", "world"}:
        raise ValueError('a replay needs the entry "action", and "key" or "world" to start from')
    first = (*[slice(None)] * len(batch), 0)
    world = jax.tree.map(lambda leaf: leaf[first], trajectory.get("world"))
    if "key" not in trajectory and world.left_out:
        raise ValueError(
            f"these worlds were recorded without their {' and '.join(world.left_out)}; to replay "
            'them, save the rollout\'s key too, or record them with rollout(..., keep="all")'
        )
    key = _typed(trajectory.get("key", jnp.broadcast_to(jax.random.key(0), batch)))
    # A batch is played as `swarmsim run` plays it, so that it rounds in the same way.
    play = functools.partial(_replay, env)
    return (batched(play) if batch else play)(key, world, trajectory["action"])


@eqx.filter_jit
def _replay(env: Env, key: PRNGKeyArray, world: World | None, actions: Array) -> Trajectory:
    if key.ndim:
        return jax.vmap(functools.partial(_replay, env))(key, world, actions)

    def take(cursor: Cursor, action: Array) -> tuple[Cursor, Trajectory]:
        cursor, rows = unroll(env, as_policy(lambda *_: action), cursor, 1, lambda _, step: step)
        step = jax.tree.map(lambda leaf: leaf[0], rows)
        return cursor, {"world": step.world, "reward": step.reward, "done": step.done}

    cursor = start(env, as_policy(lambda *_: actions[0]), key)
    if world is not None:
        cursor = cursor._replace(world=packing.completed(world, cursor.world))
    _, rows = jax.lax.scan(take, cursor, actions)
    worlds = jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), cursor.world, rows["world"])
    return rows | {"world": worlds}


def extent(env: Env, trajectory: Any) -> tuple[tuple[int, ...], int]:
    """The shape of the batch, which is () for one episode, and the number of actions."""
    if not isinstance(env, Env | AutoReset):
        raise ValueError(f"env must be an Env, as make(...) returns; got {type(env).__name__}")
    if not isinstance(trajectory, Mapping):
        raise ValueError(
            f"a trajectory is the dict that rollout returns, got {type(trajectory).__name__}; "
            'give worlds alone as {"world": worlds}'
        )
    extents = {}
    for name in ("world", "reward", "done", "action"):
        if name in trajectory:
            shape = packing.shape_by_agent(name, trajectory[name], env.action_space.shape)
            if len(shape) < 2 or shape[-1] != env.n_agents:
                raise ValueError(
                    f"{name!r} must be stacked over time, as rollout stacks it, with "
                    f"{env.n_agents} agents; its leading axes are {shape}"
                )
            extents[name] = shape[:-2], shape[-2] - (name == "world")
    if len(set(extents.values())) != 1:
        raise ValueError(
            'a trajectory needs "world", "action", "reward" or "done", all for the same episodes, '
            f"with one more world than actions; the batch shapes and actions are {extents}"
        )
    return extents.popitem()[1]


def spec_of(env: Env) -> dict[str, Any] | None:
    """The environment's spec as JSON gives it back, or None if it has none that JSON can hold."""
    try:
        return json.loads(json.dumps(env.spec()))
    except ValueError, TypeError:
        return None


def is_trajectory(path: Path) -> bool:
    """Whether the file's header says that it is one, be it damaged or not."""
    with path.open("rb") as file:
        return f'"{OUTLINE}":'.encode() in file.read(2**20)


def _typed(key: Any) -> PRNGKeyArray:
    return key if packing.is_key(key) else jax.random.wrap_key_data(jnp.asarray(key))


def _first_world(env: Env) -> Any:
    return eqx.filter_eval_shape(env.reset, jax.random.key(0))[1]


def _env_of(outline: Mapping[str, Any]) -> Any:
    if outline["env"] is None:
        raise ValueError("its environment had no spec; pass it, as in load_trajectory(path, env)")
    env = make_from(outline["env"])
    return AutoReset(env) if outline["resets"] else env
