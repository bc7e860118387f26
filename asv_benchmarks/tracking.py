"""Running asv on the project's commits. It needs only asv and git, and builds its own environment."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
QUICK = r"^suite\.(Calls|Work|Starting)\."  # what a busy machine can measure, in a minute or two


def git(*arguments, **options):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True, **options).strip()


def asv(command, *arguments, **options):
    """Returns the exit status."""
    line = [sys.executable, "-m", "asv", command, *map(str, arguments)]
    return subprocess.call(line, cwd=ROOT, stdin=subprocess.DEVNULL, **options)


def describe_machine():
    """asv will not run until it has a description, which it would ask for."""
    if not Path("~/.asv-machine.json").expanduser().exists():
        asv("machine", "--yes", stdout=subprocess.DEVNULL)


def measuring(patterns):
    """The options that run the benchmarks which match any of these regular expressions."""
    return ["--launch-method=forkserver", "--show-stderr", *(f"--bench={pattern}" for pattern in patterns)]
