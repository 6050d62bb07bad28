"""`lc-pruners demo`."""

import re

import pytest
from cli_runs import cli as cli

pytestmark = pytest.mark.slow


def test_the_demo_explains_each_stop_and_its_table_adds_up(cli):
    text = cli("demo", "--trials", 5)
    stops = [int(step) for step in re.findall(r"Trial \d+: Stopped at step (\d+) of 40: ", text)]
    rows = {name: cells.split() for name, cells in re.findall(r"  (\S+ ?\S+)  +(\d.*)", text)}
    assert list(rows) == ["RolloutPruner", "MedianPruner", "no pruning"]
    assert stops
    assert rows["RolloutPruner"][:2] == [str(len(stops)), str(sum(stops) + 40 * (5 - len(stops)))]
    assert rows["no pruning"][:2] == ["0", "200"]
    assert float(rows["no pruning"][3]) <= float(rows["RolloutPruner"][3])
    assert "RolloutPruner" in cli.stderr
