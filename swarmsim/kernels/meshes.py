"""Running an environment whole on each device, whatever mesh its arguments come from.

One environment is never split: its loops run for as long as its own data need. So a mesh can only
share out a batch, and inside an environment nothing has to know of it.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import equinox as eqx
import jax
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import ManualAxisType, NamedSharding, PartitionSpec
from jaxtyping import Array

# The identity, typed as varying over other axes of a `shard_map`.
_retype = Primitive("retype")
_retype.def_impl(lambda x, **_: x)
_retype.def_abstract_eval(
    lambda x, old, new: x.update(manual_axis_type=ManualAxisType(varying=new))
)
mlir.register_lowering(_retype, lambda _, x, **__: [x])
ad.deflinear2(_retype, lambda cotangent, _, old, new: [_retype.bind(cotangent, old=new, new=old)])
batching.defvectorized(_retype)


def unsplit[F: Callable](function: F) -> F:
    """`function`, for arguments that may be sharded or be inside a `shard_map`.

    Arrays that are split over devices are gathered, but for the batch axes of an enclosing `vmap`.
    Without a mesh, this is `function` itself.
    """

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        traced, rest = eqx.partition(args, lambda leaf: isinstance(leaf, jax.core.Tracer))
        meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(traced))
        mesh = next((mesh for mesh in meshes if not mesh.empty), None)
        if mesh is None:
            return function(*args)

        def of_arrays(traced: Any) -> Any:
            return function(*eqx.combine(traced, rest))

        if jax.sharding.get_abstract_mesh().manual_axes:
            return _as_if_alike(of_arrays, traced)
        whole = PartitionSpec()
        with jax.sharding.use_abstract_mesh(mesh):
            if mesh.explicit_axes:
                traced = jax.reshard(traced, NamedSharding(mesh, whole))
            on_each = functools.partial(
                jax.shard_map, in_specs=whole, out_specs=whole, check_vma=False
            )
            try:
                on_each(lambda: ())()
            except ValueError:  # enclosing `vmap`s have taken every axis of the mesh
                return of_arrays(traced)
            return on_each(of_arrays)(traced)

    return cast(F, call)


def by_shard(function: Callable[[Any], Any], args: Any, batched: Any) -> Any:
    """`function(args)`. If the `batched` ones are explicitly sharded, each device does its own."""
    sharding = jax.typeof(jax.tree.leaves(eqx.filter(args, batched))[0]).sharding
    if sharding.spec[0] is None:
        return function(args)
    split = PartitionSpec(sharding.spec[0])
    specs = jax.tree.map(lambda is_batched: split if is_batched else PartitionSpec(), batched)
    with jax.sharding.use_abstract_mesh(sharding.mesh):
        return jax.shard_map(function, in_specs=(specs,), out_specs=split, check_vma=False)(args)


def _varying(tree: Any) -> frozenset:
    types = map(jax.typeof, jax.tree.leaves(tree))
    return frozenset().union(*(each.manual_axis_type.varying for each in types))


def _as_if_alike(function: Callable, args: Any) -> Any:
    """Hide from `function` which values differ between devices; all its results then do.

    JAX would otherwise refuse each loop that starts from a constant and goes on with such a value.
    """
    axes, none = _varying(args), frozenset[Any]()
    if not axes:
        return function(args)

    def hide(array: Array) -> Array:
        # The gradient of a value that all devices share is summed over them at this cast.
        array = lax.pcast(array, tuple(axes - _varying(array)), to="varying")
        return _retype.bind(array, old=axes, new=none)

    hidden = jax.tree.map(hide, args)
    program, shapes = jax.make_jaxpr(function, return_shape=True)(hidden)
    if _varying(program.consts):  # closed over, and so beyond hiding
        return function(args)
    results = jax.core.eval_jaxpr(
        program.jaxpr, list(map(hide, program.consts)), *jax.tree.leaves(hidden)
    )
    shown = [_retype.bind(result, old=none, new=axes) for result in results]
    return jax.tree.unflatten(jax.tree.structure(shapes), shown)
