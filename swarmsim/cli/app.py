"""Gathers the commands, and turns their errors into messages."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import Annotated, Any

import jax
import typer

from swarmsim.cli import commands
from swarmsim.cli.cache import keep_compiled_code
from swarmsim.cli.imports import import_own
from swarmsim.cli.output import errors, spell_out_symbols

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="FILE_OR_MODULE",
        help="Run this first, for your own environments, parts and networks. May be repeated.",
    ),
]


@app.callback()
def describe() -> None:
    """A fast swarm simulator for multi-agent reinforcement learning."""
    spell_out_symbols()


def _as_command(command: Callable[..., None], prepare: Callable[..., None]) -> Callable[..., None]:
    """`command`, with `--import`, and with a message in place of a traceback."""

    @functools.wraps(command)
    def call(*, imports: list[str] | None, **arguments: Any) -> None:
        try:
            prepare(**arguments)
            for name in imports or ():
                import_own(name)
            command(**arguments)
        except BrokenPipeError:
            raise  # Typer exits quietly
        except (ValueError, OSError) as error:
            _fail(str(error))
        except (MemoryError, jax.errors.JaxRuntimeError) as error:
            if not isinstance(error, MemoryError) and "out of memory" not in str(error).lower():
                raise
            _fail(f"this needs more memory than there is; use smaller sizes. {error}")

    own = inspect.signature(command)
    added = inspect.Parameter(
        "imports", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Imports
    )
    vars(call)["__signature__"] = own.replace(parameters=[*own.parameters.values(), added])
    call.__annotations__ = command.__annotations__ | {"imports": Imports}
    return call


def _fail(message: str) -> None:
    errors.print(f"error: {message}", style="red")
    raise typer.Exit(1)


for _name in (module.name for module in pkgutil.iter_modules(commands.__path__)):
    _module = vars(importlib.import_module(f"{commands.__name__}.{_name}"))
    app.command(_name)(_as_command(_module[_name], _module.get("prepare", dict)))


def main() -> None:
    keep_compiled_code()
    app(prog_name="swarmsim")
