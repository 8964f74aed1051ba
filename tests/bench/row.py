"""Declares benchmark rows and groups them in tables."""

import collections
import functools

Row = collections.namedtuple("Row", "name unit target lower_is_better measure")


class Table(list):
    """A list of benchmark rows, which run in declaration order."""

    def add_row(self, name, unit, target=1, lower_is_better=False, **fixed_arguments):
        """Decorates measure(harness, **fixed_arguments), which returns Samples."""
        def register_function(measure):
            self.append(Row(name, unit, target, lower_is_better, functools.partial(measure, **fixed_arguments)))
            return measure
        return register_function
