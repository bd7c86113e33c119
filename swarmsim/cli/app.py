"""Gathers the commands, and turns their errors into messages."""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

import typer

from swarmsim.cli import commands
from swarmsim.cli.output import errors

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def describe() -> None:
    """A fast swarm simulator for multi-agent reinforcement learning."""


def _without_traceback(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def call(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise  # Typer exits quietly
        except (ValueError, OSError) as error:
            errors.print(f"error: {error}", style="red")
            raise typer.Exit(1) from error

    return call


for _name in (module.name for module in pkgutil.iter_modules(commands.__path__)):
    _module = importlib.import_module(f"{commands.__name__}.{_name}")
    app.command(_name)(_without_traceback(getattr(_module, _name)))


def main() -> None:
    app(prog_name="swarmsim")
