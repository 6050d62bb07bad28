"""No decision changes by accident. `studies.py` says how to record them again."""

import re

import pytest
from studies import DECISIONS, STUDIES

DECIMAL = re.compile(r"-?\d+\.\d+(?:e-?\d+)?%?|\d+%")


@pytest.mark.parametrize("name", STUDIES)
def test_decisions_are_those_recorded(name):
    pairs = (line.split(" | ") for line in DECISIONS.read_text().splitlines())
    recorded = [line for study, line in pairs if study == name]
    for line, expected in zip(STUDIES[name](), recorded, strict=True):
        assert DECIMAL.sub("#", line) == DECIMAL.sub("#", expected)
        for now, then in zip(DECIMAL.findall(line), DECIMAL.findall(expected), strict=True):
            # Percentages have two digits, and a network's training differs between processors.
            tolerance = 0.1 if "%" in then or "vrnn" in name else 2e-3
            assert float(now.strip("%")) == pytest.approx(float(then.strip("%")), tolerance), line
