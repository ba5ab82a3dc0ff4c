"""Attributes that are computed on first use."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """A `functools.cached_property` without a lock, so two threads may both compute the value. The first is kept.

        Before Python 3.12 the standard one has a single lock for all instances, which makes threads take turns.
        """

        def __get__(self, instance, owner=None):
            return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))
