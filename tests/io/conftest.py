from pathlib import Path

import pytest

from splitwood.cli.dataset import Roles, load_dataset
from splitwood.io.read_options import ReadOptions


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
        sample = load_dataset(path, ReadOptions(**options), Roles("y", no_group=True, keep=["x"])).sample
        return sample.table.to_pydict() | {"y": sample.y.tolist()}

    return read
