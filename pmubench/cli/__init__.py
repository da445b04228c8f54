"""The `pmubench` command. Each subcommand is the function of its name in the module of its name.

Those modules import the rest of the package inside the function, which keeps `--help` quick.
"""

import sys
from importlib import import_module
from typing import Annotated

import typer

from pmubench import __version__
from pmubench.cli.repeats import RefusingRepeats
from pmubench.errors import InputError, one_line

COMMANDS = (
    "run",
    "tasks",
    "export",
    "score",
    "freeze",
    "leaderboard",
    "reproduce",
    "inspect",
    "place",
    "simulate",
    "train",
    "locate",
    "tdr",
    "compare",
    "report",
)
_OTHER_MODULES = {"score": "score_predictions"}  # where another part has a module of the command's name

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _name in COMMANDS:
    _module = import_module(f"{__name__}.{_OTHER_MODULES.get(_name, _name)}")
    app.command(_name, cls=RefusingRepeats)(getattr(_module, _name))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"pmubench {__version__}")
        raise typer.Exit


@app.callback()
def _pmubench(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Place PMUs on distribution feeders, locate faults from them, and compare methods that do."""


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="pmubench")
    except (InputError, OSError) as error:  # an OSError is a full disk, or a path that cannot be written
        message = "\n".join(map(one_line, str(error).split("\n")))  # it may quote a stranger's file
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
