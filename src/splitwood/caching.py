"""`functools.cached_property` as it is from Python 3.12, without a lock.

In 3.11 all instances share one lock. Threads then wait for each other, and a process that is forked while a
thread holds it waits for ever.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


__all__ = ["cached_property"]
