"""Prints notices and errors on standard error, with each option spelled as its flag."""

import re
import sys

from splitwood.notices import Notice, Option, Setting
from splitwood.wording import printable, quoted

# Any other flag is its keyword with dashes.
_FLAGS = {"missing_values": "--gap", "carry": "--with", "output": "-o"}
_METAVARS = {"missing_values": "TEXT"}


def as_flag(option: Option) -> str:
    name, value = option.name, option.value
    if isinstance(option, Setting):
        return f"--set {name.replace('__', '.')}={value}"
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is ... or value is True:
        return flag
    if isinstance(value, dict):
        return " ".join(f"{flag} {quoted(f'{key}={one}')}" for key, values in value.items() for one in values)
    if isinstance(value, list):
        return " ".join(
            f"{flag} {_METAVARS.get(name, 'COLUMN') if one is ... else quoted(one)}" for one in value
        )
    return f"{flag} {value if re.fullmatch('[a-z0-9:]+', str(value)) else quoted(value)}"


def tell(message: Notice | str) -> None:
    print(printable(message if isinstance(message, str) else message.spelled(as_flag)), file=sys.stderr)
