"""Where commands print. Markup is off, so that a user's brackets and colons stay text."""

from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_plain = partial(Console, markup=False, emoji=False, highlight=False, soft_wrap=True)
console = _plain()
errors = _plain(stderr=True)


def progress_bar() -> Progress:
    """Bars on standard error, shown only in a terminal and removed when they finish."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
    )
