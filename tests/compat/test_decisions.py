"""No decision changes by accident."""

import gzip
import json

import pytest
from studies import DECISIONS, STUDIES

RECORDED = json.loads(gzip.decompress(DECISIONS.read_bytes()))


@pytest.mark.parametrize("name", STUDIES)
def test_decisions_are_those_recorded(name):
    # A network's training amplifies the last digits, which differ between processors.
    tolerance = 0.05 if "vrnn" in name else 1e-3
    decisions = json.loads(json.dumps(STUDIES[name]()))
    for decision, recorded in zip(decisions, RECORDED[name], strict=True):
        for field in recorded.keys() - {"format", "explanation"}:
            expected = recorded[field]
            if isinstance(expected, float | list):
                expected = pytest.approx(expected, rel=tolerance)
            assert decision[field] == expected, recorded
