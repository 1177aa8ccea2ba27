"""The `foldwise` command."""

import sys
from importlib import import_module

from cyclopts import App, CycloptsError

from foldwise.cli.terminal import complain
from foldwise.errors import InputError
from foldwise.version import __version__

# Each is the function of that name in the module of that name, which imports nothing heavy until it is called.
COMMANDS = ("train", "predict", "test", "retrain", "explore", "split", "cluster", "rules")


def build_app(arguments: list[str]) -> App:
    app = App(name="foldwise", help="From a table to a tuned model and a score you can believe.", version=__version__)
    asked = [name for name in COMMANDS if arguments[:1] == [name]]
    for name in asked or COMMANDS:
        app.command(getattr(import_module(f"foldwise.cli.{name}"), name), sort_key=COMMANDS.index(name))
    return app


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    try:
        status = build_app(arguments)(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except (InputError, CycloptsError) as error:
        complain(str(error))
        return 2
    return status or 0


def main() -> None:
    sys.exit(run(sys.argv[1:]))
