from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from splitwood._core import Kind, threshold_between

DAY = 86400.0


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.1, 0.2, 0.15),
        (1, 2, 1.5),
        (7.25, 7.925, 7.59),
        (-1, 1.001, 0),
        (20240303, 20240304, 20240303.5),
        (1e-9, 2e-9, 1.5e-9),
        (1e-300, 2e-300, 1.5e-300),
        (1.6e308, 1.7e308, 1.65e308),
        (-1.7e308, 1.7e308, 0),
        (1.0, np.nextafter(1.0, 2), 1.0),
        (10, np.inf, 15),
        (-np.inf, 0, -0.5),
        (-np.inf, np.inf, 0),
        (np.finfo(float).max, np.inf, np.finfo(float).max),
    ],
)
def test_known_thresholds(low, high, expected):
    assert threshold_between(low, high, Kind.number, False) == expected


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(allow_nan=False, allow_infinity=False))
def test_any_two_doubles_are_separated_near_their_middle(a, b):
    assume(a != b)
    low, high = sorted([a, b])
    threshold = threshold_between(low, high, Kind.number, False)
    assert low <= threshold < high
    distance = Fraction(high) - Fraction(low)
    if distance > 1000 * Fraction(float(np.spacing(min(abs(low), abs(high), 1e308)))):
        assert abs(Fraction(threshold) - Fraction(low) - distance / 2) <= distance / 90


@given(st.floats(-(2.0**100), 2.0**100, width=32))
def test_float32_neighbours_are_separated_in_either_precision(low):
    high = np.nextafter(np.float32(low), np.float32(np.inf))
    threshold = threshold_between(low, float(high), Kind.number, True)
    assert low <= threshold
    assert np.float32(threshold) < high


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0, DAY, 0),
        (DAY, 4 * DAY, 2 * DAY),
        (-DAY, 0, -DAY),
        (3600, 4 * 3600, 7200),
        (10, 11, 10),
        (10.25, 10.75, 10.5),
    ],
)
def test_dates_get_round_thresholds(low, high, expected):
    assert threshold_between(low, high, Kind.date, False) == expected
