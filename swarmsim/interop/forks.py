"""JAX for a process that was forked, as the workers of Gymnasium and SuperSuit are.

A fork copies JAX's locks and none of its threads, so the first compiled call there never returns.
Such a process keeps what runs JAX in a fresh interpreter, and trades NumPy arrays with it.
"""

import functools
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, cast

import jax
import numpy as np

_FIRST_PROCESS = os.getpid()


def build[T](factory: Callable[..., T], *arguments: Any) -> T:
    """`factory(*arguments)`, or in a forked process a stand-in for it."""
    if os.getpid() == _FIRST_PROCESS:
        return factory(*arguments)
    return cast(T, StandIn(factory, arguments))


class StandIn:
    """An object in another interpreter, which ends with this one. Its attributes are constant."""

    def __init__(self, factory: Callable[..., Any], arguments: tuple):
        self._pipe, theirs = multiprocessing.Pipe()
        settings = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "JAX_ENABLE_X64": str(jax.config.read("jax_enable_x64")),
        }
        with theirs:
            code = f"import {__name__} as forks; forks.serve({theirs.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-c", code], pass_fds=[theirs.fileno()], env=os.environ | settings
            )
        self._ask(_make, factory, arguments)

    def __getattr__(self, name: str) -> Any:
        is_method, value = self._ask(_look_up, name)
        vars(self)[name] = functools.partial(self._ask, _call, name) if is_method else value
        return vars(self)[name]

    def _ask(self, *request: Any) -> Any:
        _send(self._pipe, request)
        error, answer = self._pipe.recv()
        if error is not None:
            raise error
        return answer


def serve(descriptor: int) -> None:
    """Answer one `StandIn` until it has gone."""
    held: list[Any] = []
    with Connection(descriptor) as pipe, suppress(EOFError, ConnectionError, KeyboardInterrupt):
        while True:
            job, *arguments = pipe.recv()
            try:
                answer = None, job(held, *arguments)
            except Exception as error:
                answer = error, None  # type: ignore[assignment]
            _send(pipe, answer)


def _make(held: list, factory: Callable[..., Any], arguments: tuple) -> None:
    held.append(factory(*arguments))


def _look_up(held: list, name: str) -> tuple[bool, Any]:
    value = getattr(held[0], name)
    return (True, None) if callable(value) else (False, value)


def _call(held: list, name: str, *arguments: Any) -> Any:
    return jax.tree.map(np.array, getattr(held[0], name)(*arguments))


def _send(pipe: Connection, message: Any) -> None:
    import cloudpickle  # for the lambdas in a user's environment; every library that forks has it

    pipe.send_bytes(cloudpickle.dumps(message))
