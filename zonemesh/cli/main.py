"""The `zonemesh` command. Each module of `commands` adds its own, and imports what is slow only when it runs."""

import gc
import os
import sys
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules
from typing import Annotated, cast

import typer

from zonemesh import __version__
from zonemesh.cli import commands
from zonemesh.errors import Failure

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"zonemesh {__version__}")
        raise typer.Exit


@app.callback()
def _zonemesh(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Zones, APIs and event meshes on Keycloak and Kong. DIR is an environment's folder, such as stacks/dev."""


for _module in iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{_module.name}").register(app)


def main() -> None:
    gc.disable()  # a command builds many long-lived values and ends soon
    # Looking for pydantic's plugins is slow, and one that traces validation would see the secrets.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        app()
    except Failure as failure:
        print(failure, file=sys.stderr)
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == 2:  # the parser's status for bad usage; ours means "there are changes"
            sys.exit(1)
        raise
    except commands.Changes:
        sys.exit(2)
    finally:
        gc.freeze()  # or Python's exit would collect after all
