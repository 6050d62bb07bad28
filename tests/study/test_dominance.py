"""Fronts and the regions that they leave, against counting cell by cell."""

from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lc_pruners.study.dominance import Region, on_front

POINTS = arrays(float, st.tuples(st.integers(0, 8), st.integers(1, 4)), elements=st.integers(0, 5))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(POINTS)
def test_the_front_is_the_distinct_points_that_none_dominates(points):
    free = {tuple(p) for p in points if not any((q <= p).all() and (q < p).any() for q in points)}
    assert sorted(map(tuple, points[on_front(points)])) == sorted(free)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(POINTS)
def test_a_region_measures_the_cells_that_none_dominates(points):
    width = points.shape[1]
    free = sum(not (points <= cell).all(axis=1).any() for cell in product(range(4), repeat=width))
    region = Region.left_by(points, np.full(width, 4.0))
    assert region.measure([lambda levels: levels] * width) == free
