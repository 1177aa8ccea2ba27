"""The `foldwise` command. Libraries are imported only once Ctrl-C is provided for."""

import atexit
import gc
import io
import os
import sys
import threading
from importlib import import_module
from typing import TYPE_CHECKING

from foldwise.cli.interrupt import exit_soon_after_ctrl_c
from foldwise.errors import InputError, OutOfTime
from foldwise.version import __version__

if TYPE_CHECKING:
    from cyclopts import App

# Each is the function of that name in the module of that name, which imports nothing heavy until it is called.
COMMANDS = (
    "train",
    "predict",
    "test",
    "retrain",
    "rollback",
    "compare",
    "serve",
    "explore",
    "split",
    "cluster",
    "rules",
)


def build_app(arguments: list[str]) -> "App":
    from cyclopts import App, Parameter

    app = App(
        name="foldwise",
        help="From a table to a tuned model and a score you can believe.\n\n"
        "Every command also takes its options from a TOML file, with `--config FILE`.",
        version=__version__,
        default_parameter=Parameter(negative_iterable=(), show_default=False),
    )
    asked = [name for name in COMMANDS if arguments[:1] == [name]]
    for name in asked or COMMANDS:
        app.command(getattr(import_module(f"foldwise.cli.{name}"), name), sort_key=COMMANDS.index(name))
    return app


def with_config(arguments: list[str]) -> list[str]:
    """Replace `--config FILE` by the file's settings, except for those that the command line gives itself."""
    from foldwise.keywords import as_arguments, read_config

    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--config=") else [word])]
    if "--config" not in words:
        return words
    at = words.index("--config")
    if at + 1 == len(words):
        raise InputError("--config needs the name of a TOML file.")
    settings, rest = read_config(words[at + 1]), words[:at] + words[at + 2 :]
    given = {word[2:].partition("=")[0].replace("-", "_") for word in rest if word.startswith("--")}
    settings = {name: value for name, value in settings.items() if not {name, f"no_{name}"} & given}
    # Not every switch has a --no- form.
    return (
        rest
        + as_arguments({name: value for name, value in settings.items() if value is not False})
        + [f"--{name.replace('_', '-')}=false" for name, value in settings.items() if value is False]
    )


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    from cyclopts import CycloptsError

    from foldwise.cli.terminal import complain, notify
    from foldwise.tables.sources.location import without_passwords

    def report(message: str) -> None:
        """A database's address that was given in the wrong place comes back in the message."""
        complain(without_passwords(message, (word.split("=", 1)[-1] if word[:2] == "--" else word for word in words)))

    words = arguments
    try:
        words = with_config(arguments)
        command, bound, _ = build_app(words).parse_args(words, exit_on_error=False, print_error=False)
        return command(*bound.args, **bound.kwargs) or 0
    except (InputError, CycloptsError) as error:
        report(str(error))
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OutOfTime as error:
        report(str(error))
    except OSError as error:
        report(f"{error}{'' if str(error).endswith(('.', '?')) else '.'}{_resuming(words)}")
    except KeyboardInterrupt:
        notify(f"Interrupted.{_resuming(words)}")
    return 1


def _resuming(words: list[str]) -> str:
    return " The same command goes on from the fits that finished." if words[:1] in (["train"], ["retrain"]) else ""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for labels that the terminal's encoding lacks
    exit_soon_after_ctrl_c(f"Interrupted.{_resuming(sys.argv[1:])}")
    # Imports make many objects that live to the end; sweeping them on the way is a tenth of a short run.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its own threads would never be used, and spin as they start
    status = 1

    def leave() -> None:
        """Run after all other exit functions, this saves the tenth of a second that unloading the modules takes."""
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)

    atexit.register(leave)
    try:
        status = run(sys.argv[1:])
    except SystemExit:  # with a status of its own
        atexit.unregister(leave)
        raise
    except KeyboardInterrupt:  # before the command began, or while it reported another error
        sys.exit("Interrupted.")
    if any(thread.name.startswith("foldwise") for thread in threading.enumerate()):  # a fit that a time limit gave up
        leave()
    sys.exit(status)
