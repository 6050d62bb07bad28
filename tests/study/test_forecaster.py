"""The forecaster answers for any trial, whoever stopped it."""

import pytest
from scripted import easy

from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.settings import Settings


@pytest.mark.parametrize("status", ["running", "stopped", "failed"])
def test_unfinished_trial_has_a_forecast_and_a_finished_one_has_none(status):
    ledger, (*finished, last) = Ledger(Settings(), ["minimize"]), easy(n=11, winner=3)
    forecaster = Forecaster(ledger, Settings())
    run = ledger.open("last", 99, last.params)
    run.update(dict(last.reports()[:11]))
    if status != "running":
        ledger.close(run, status, 0, None)
    assert forecaster.score(run) is None
    for number, script in enumerate(finished):
        other = ledger.open(number, number, script.params)
        other.update(dict(script.reports()))
        ledger.close(other, "finished", number, [script.result()])
        assert forecaster.score(ledger.open("silent", 100, {})) is None
    low, median, _ = forecaster.score(run)
    assert median == pytest.approx(last.result(), abs=0.03) and low > last.result() - 0.2
    assert forecaster.score(other) is None
