"""The `splitwood` command. Each subcommand imports what it needs only when it runs, so help is quick."""

import os
import sys
from typing import NoReturn

from splitwood.wording import printable

_INTERRUPTED, _BROKEN_PIPE = 130, 141


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        from splitwood.cli.app import app

        app(prog_name="splitwood")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or flushing at exit fails again
        sys.exit(_BROKEN_PIPE)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ModuleNotFoundError as error:  # an extra
        _fail(str(error))
    except MemoryError:
        _fail("There isn't enough memory for this table. Try fewer rows or columns.")
    except (ValueError, TypeError) as error:
        if os.environ.get("SPLITWOOD_TRACEBACK"):
            raise
        _fail(str(error))


def _fail(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(1)
