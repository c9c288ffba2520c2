"""The `splitwood` command. Each subcommand imports what it needs only when it runs, so help is quick."""

import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from splitwood import progress
from splitwood.cli.process import own_process
from splitwood.cli.terminal import as_flag
from splitwood.notices import InputError
from splitwood.wording import printable

# A shell gives a process that a signal ended the status 128 plus the signal's number.
_SIGNALLED = 128
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def main() -> None:
    """Run the command as a process of its own, which it tunes to start and end quickly."""
    with own_process() as load_subcommand:
        run(load_subcommand)


def run(load_subcommand: Callable[[str], None] = lambda name: None) -> None:
    """Run the command in `sys.argv`. `load_subcommand` is given its name, once its options are read."""
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # By default these would end the process at once, and leave an output's temporary file behind.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]  # nohup ignores one
    for stop in stops:
        signal.signal(stop, lambda number, frame: sys.exit(_SIGNALLED + number))
    try:
        with progress.showing_stages(sys.stderr.isatty()):
            _run(load_subcommand)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or flushing at exit fails again
        sys.exit(_BROKEN_PIPE)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ModuleNotFoundError as error:  # an optional dependency
        _fail(str(error))
    except MemoryError:
        _fail("There isn't enough memory for this table. Try fewer rows or columns.")
    except (ValueError, TypeError) as error:
        if os.environ.get("SPLITWOOD_TRACEBACK"):
            raise
        _fail(
            *[line.spelled(as_flag) for line in error.lines]
            if isinstance(error, InputError)
            else [str(error)]
        )
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _run(load_subcommand: Callable[[str], None]) -> NoReturn:
    import click

    from splitwood.cli.app import app

    status = 0
    try:
        # Click's own `main` would turn Ctrl-C and a closed pipe into status 1.
        with app.make_context("splitwood", sys.argv[1:], obj=load_subcommand) as context:
            app.invoke(context)
    except click.exceptions.Exit as ending:
        status = ending.exit_code
    except click.ClickException as misuse:
        misuse.show()
        status = misuse.exit_code
    sys.stdout.flush()
    sys.exit(status)


def _fail(*lines: str) -> NoReturn:
    print("Error: " + "\n  ".join(map(printable, lines)), file=sys.stderr)
    sys.exit(1)
