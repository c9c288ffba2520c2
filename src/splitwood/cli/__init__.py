"""The `splitwood` command. Each subcommand imports what it needs only when it runs, so help is quick."""

import os
import signal
import sys
from typing import NoReturn

from splitwood import progress
from splitwood.cli.terminal import as_flag
from splitwood.notices import InputError
from splitwood.wording import printable

# A shell gives a process that a signal ended the status 128 plus the signal's number.
_SIGNALLED = 128
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # By default these would end the process at once, and leave an output's temporary file behind.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]  # nohup ignores one
    for stop in stops:
        signal.signal(stop, lambda number, frame: sys.exit(_SIGNALLED + number))
    try:
        with progress.showing_stages(sys.stderr.isatty()):
            _run()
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


def _run() -> None:
    from splitwood.cli.app import app

    try:
        app(prog_name="splitwood")
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # which Click turns into status 1
            raise ending.__context__ from None
        sys.stdout.flush()
        raise


def _fail(*lines: str) -> NoReturn:
    print("Error: " + "\n  ".join(map(printable, lines)), file=sys.stderr)
    sys.exit(1)
