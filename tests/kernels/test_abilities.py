"""A JAX that lacks a feature costs speed, and nothing else."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from typer.testing import CliRunner

import swarmsim as ss
from swarmsim.cli import app, bench
from swarmsim.kernels import abilities
from swarmsim.kernels.batching import on_cpu, single_kernel

pytestmark = pytest.mark.skipif(not on_cpu(), reason="the marks are for CPUs")


def forget():
    abilities.marks_work.cache_clear()
    abilities.compiler_options.cache_clear()


@pytest.fixture
def poorer_jax(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "jax.experimental.xla_metadata", None)
        patch.setattr(abilities, "WIDEST_VECTORS", {"an_option_that_was_dropped": 512})
        forget()
        yield
    forget()


def sines(x):
    """Too large a loop for XLA to make a kernel of it unasked."""
    return single_kernel(lambda x: jax.lax.fori_loop(0, 3, lambda _, y: jnp.sin(y), x))(x)


def test_the_marks_put_a_loop_inside_one_kernel():
    program = jax.jit(sines).lower(jnp.ones(5000)).compile().as_text()
    entry = program[program.index("ENTRY") :]
    assert 'xla_cpu_small_call="true"' in entry
    assert " while(" in program
    assert " while(" not in entry
    assert abilities.shortcomings() == []


def test_a_loop_is_a_kernel_even_beside_an_operation_that_cores_would_share():
    def total(x):
        y = jnp.sin(x)
        return jax.lax.fori_loop(0, 1000, lambda i, total: total / 2 + y[i], 0.0)

    program = jax.jit(single_kernel(total)).lower(jnp.ones(400_000)).compile().as_text()
    calls = [line for line in program.splitlines() if " call(" in line]
    assert len(calls) == 2
    assert all('xla_cpu_small_call="true"' in line for line in calls)


@pytest.mark.usefixtures("poorer_jax")
def test_results_do_not_need_the_marks_or_the_option():
    result = ss.batched(sines)(jnp.ones((2, 5000)))
    np.testing.assert_allclose(result, np.sin(np.sin(np.sin(1))), rtol=1e-6)


@pytest.mark.usefixtures("poorer_jax")
def test_bench_says_what_is_missing(monkeypatch):
    monkeypatch.setattr(bench, "QUICK", [])
    said = " ".join(CliRunner().invoke(app, ["bench"]).output.split())
    assert "cannot compile a loop as one kernel" in said
    assert "512-bit vectors" in said
