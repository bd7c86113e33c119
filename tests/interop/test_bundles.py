import jax
import jax.numpy as jnp
import numpy as np

from swarmsim.interop.bundles import LARGEST, Bundler


def test_a_batch_of_trees_comes_back_as_it_was():
    def tree(key):
        small = jax.random.normal(key, (2, 3))
        large = jnp.full(LARGEST + 1, small[0, 0])
        keys = key, jax.random.split(key)
        return [small, small[0, 0], small[:0], large, small > 0, None, keys]

    keys = jax.random.split(jax.random.key(0), 2)
    bundler = Bundler(jax.eval_shape(tree, keys[0]))
    trees, bundles = jax.jit(jax.vmap(lambda key: (tree(key), bundler.join(tree(key)))))(keys)
    assert len(bundles) == 4
    for back, given in zip(*map(jax.tree.leaves, (bundler.part(bundles), trees)), strict=True):
        assert (back.shape, back.dtype) == (given.shape, given.dtype)
        assert np.all(back == given)
