"""Batches that use the whole machine."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import get_opaque_trace_state
from jax.sharding import AxisType, PartitionSpec
from jaxtyping import PyTree

from swarmsim.kernels.abilities import compiler_options
from swarmsim.kernels.batching import on_cpu

AXIS = "swarmsim_batch"
UNTRACED = get_opaque_trace_state()


def batched(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Like `jax.jit(jax.vmap(function))`, with the batch shared out over devices or CPU cores.

    Positional arguments are batched along their first axis, and keyword arguments are shared by
    the batch. XLA cannot spread one small environment over cores, so each gets whole environments.
    Keep the result: it holds the compiled code.
    """

    @jax.jit
    def mapped(*args: PyTree, **shared: PyTree) -> PyTree:
        return jax.vmap(functools.partial(function, **shared))(*args)

    @functools.cache  # asking for the options starts JAX's backend, which an import must not
    def tuned() -> Callable[..., PyTree]:
        return jax.jit(mapped, compiler_options=compiler_options())

    @jax.jit
    def over_devices(*args: PyTree, **shared: PyTree) -> PyTree:
        n = jax.device_count()
        mesh, split = jax.make_mesh((n,), (AXIS,), (AxisType.Auto,)), PartitionSpec(AXIS)
        share = functools.partial(mapped, **shared)
        run = jax.shard_map(share, mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
        return _join([run(*_pad(args, n))], _batch_size(args))

    def over_cores(*args: PyTree, **shared: PyTree) -> PyTree:
        size, x64, compiled = _batch_size(args), jax.config.read("jax_enable_x64"), tuned()

        def run(chunk: PyTree) -> PyTree:
            with jax.enable_x64(x64):  # JAX keeps this setting per thread
                return jax.block_until_ready(compiled(*chunk, **shared))

        return _join(list(_pool().map(run, _split(args, min(cores(), size)))), size)

    def call(*args: PyTree, **shared: PyTree) -> PyTree:
        several = _batch_size(args) > 1
        # The arguments cannot tell: under `grad`, the function may close over the only tracer.
        outermost = get_opaque_trace_state() == UNTRACED
        if _is_shared_out(args):
            return mapped(*args, **shared)
        if several and jax.device_count() > 1:
            return over_devices(*args, **shared)
        if outermost and on_cpu():
            return over_cores(*args, **shared) if several else tuned()(*args, **shared)
        return mapped(*args, **shared)

    return call


def _is_shared_out(args: PyTree) -> bool:
    """Whether the caller has chosen the devices: by a mesh, a `shard_map` or another `batched`."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(args))
    own = (mesh.empty or mesh.axis_names == (AXIS,) for mesh in meshes)
    return not jax.sharding.get_abstract_mesh().empty or not all(own)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), thread_name_prefix="swarmsim")


def _batch_size(args: PyTree) -> int:
    sizes = {jnp.shape(leaf)[:1] for leaf in jax.tree.leaves(args)}
    if len(sizes) != 1 or () in sizes:
        raise ValueError(
            "every argument must have the same leading batch axis; "
            f"got leading shapes {sorted(sizes)}. Pass what is shared by keyword, or close over it"
        )
    return sizes.pop()[0]


def _pad(args: PyTree, multiple: int) -> PyTree:
    """Repeat members of the batch, so that equal shares need one compilation."""
    size = _batch_size(args)
    if size % multiple == 0:
        return args
    return jax.tree.map(lambda leaf: leaf[jnp.arange(size + -size % multiple) % size], args)


@functools.partial(jax.jit, static_argnums=1)
def _split(args: PyTree, n: int) -> list[PyTree]:
    padded = _pad(args, n)
    share = _batch_size(padded) // n
    return [jax.tree.map(lambda leaf, i=i: leaf[i * share :][:share], padded) for i in range(n)]


@functools.partial(jax.jit, static_argnums=1)
def _join(chunks: list[Any], size: int) -> PyTree:
    return jax.tree.map(lambda *parts: jnp.concatenate(parts)[:size], *chunks)
