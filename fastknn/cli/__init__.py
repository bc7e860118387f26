"""The ``fastknn`` command. Each module here is one subcommand, and imports what is slow only when it runs."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import fastknn as fk

from . import classify, demo, info, warmup


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastknn", description="Fast, exact nearest neighbours.")
    parser.add_argument("--version", action="version", version=f"fastknn {fk.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], None], job: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=job, description=job)
        own.set_defaults(run=run)
        return own

    command("demo", demo.run, "classify digits and series, beside scikit-learn")
    classify.add_options(command("classify", classify.run, "classify time series under DTW"))
    warmup.add_options(command("warmup", warmup.run, "compile kernels now, so that first calls need not"))
    command("info", info.run, "print the instruction set, the threads and the cache folder")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be beyond the terminal's alphabet
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.run(options)
    except (ValueError, OSError, RuntimeError, ImportError) as error:
        print("fastknn:", *str(error).split("\n"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
