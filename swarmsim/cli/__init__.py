"""The `swarmsim` command."""

from swarmsim.cli.app import app, main

__all__ = ["app", "main"]
