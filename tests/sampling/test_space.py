"""Every point of the unit cube is a legal value."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lc_pruners.sampling.space import Dimension, Space

UNITS = np.array([[-1], [0], [1e-9], [0.3], [1 - 1e-9], [1], [2]])
quick = settings(max_examples=200, derandomize=True, deadline=None)


def values(dimension):
    space = Space(dimension)
    return [space.params(point)["x"] for point in space.from_unit(UNITS)]


@quick
@given(st.floats(-1e9, 1e9, width=32, allow_subnormal=False), st.floats(1e-5, 1e6), st.booleans())
def test_a_float_stays_inside_its_ends_in_single_precision(low, width, log):
    high = low + width * max(abs(low), 1e-6)
    for value in values(Dimension("x", low, high, log and low > 1e-30)):
        assert np.float32(low) < np.float32(value) < np.float32(high)


@quick
@given(st.integers(-(2**63), 2**63), st.integers(0, 2**64), st.integers(1, 7))
def test_an_integer_of_any_size_is_in_range_and_on_a_step(low, count, step):
    for value in values(Dimension("x", low, low + count * step, step=step)):
        assert type(value) is int and low <= value <= low + count * step
        assert (value - low) % step == 0


def test_a_float_with_a_step_reaches_its_ends():
    assert {0.0, 1.0} < set(values(Dimension("x", 0.0, 1.0, step=0.25)))
