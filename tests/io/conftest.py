from pathlib import Path

import pytest

from splitwood.evaluation.preparation import read_training_table
from splitwood.io.read_options import ReadOptions
from splitwood.io.roles import ColumnRoles
from splitwood.io.sources import TableSource


@pytest.fixture
def write(cli):
    """Write lines to a file in the scratch folder."""

    def lines(name, *rows, encoding="utf-8"):
        Path(name).write_bytes("".join(f"{row}\n" for row in rows).encode(encoding))
        return name

    return lines


@pytest.fixture
def cells():
    """The columns that `fit` would learn `y` from, with `y`."""

    def read(path, **options):
        sample = read_training_table(
            TableSource(path), ReadOptions(**options), ColumnRoles("y", no_group=True, keep=["x"])
        ).sample
        return sample.table.to_pydict() | {"y": sample.y.tolist()}

    return read
