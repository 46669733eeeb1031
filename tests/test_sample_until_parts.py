"""The parts of sample_until that need no sampler: the schedule, the limits and the bar."""

import sys
from types import SimpleNamespace

import pytest

from arviz_mvdiag.sequential import progress
from arviz_mvdiag.sequential.progress import Bar, Status
from arviz_mvdiag.sequential.run import default_max_draws
from arviz_mvdiag.sequential.schedule import Check, is_hopeless, next_length


@pytest.mark.parametrize("enough", [150, 1883, 25_000, 700_000])
@pytest.mark.parametrize("forecast_error", [0.5, 1, 1.5])
def test_schedule_lands_just_past_the_first_good_length(enough, forecast_error):
    checks = []
    while (length := next_length(checks)) < enough:
        forecast = round(length + forecast_error * (enough - length))
        checks.append(Check(length, forecast, (), SimpleNamespace(min_ess=400, chains=4)))
    assert length <= 1.03 * enough
    assert len(checks) < 30


def test_only_lasting_bad_signs_are_hopeless():
    def stuck(*lengths):
        return [Check(length, None, ()) for length in lengths]

    assert is_hopeless(stuck(1024, 2048, 4096, 8192))
    assert not is_hopeless(stuck(32, 64, 128, 256, 512, 1024, 2048, 4096))
    assert not is_hopeless([*stuck(1500), Check(2048, 10**6, ()), *stuck(4096, 8192)])
    assert not is_hopeless([*stuck(1024, 8192), Check(16384, 10**6, ())])


def test_default_max_draws_shrinks_with_the_model():
    assert default_max_draws(100) == 1_000_000
    assert default_max_draws(2**16) == 2**14
    assert default_max_draws(2**30) == 1000


def test_notebook_bar_updates_in_place_with_the_time_left(monkeypatch):
    shown, now = [], [0]

    def display(_, display_id):
        shown.append([])
        return SimpleNamespace(update=shown[-1].append)

    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    check = Check(
        100, 1000, (), SimpleNamespace(ess=1234.0, min_ess=7529, stop=False, draws_needed=1)
    )
    bar = Bar(visible=True)
    for now[0], done, allowed in [(0, 0, 999), (10, 100, 999), (20, 200, 5)]:
        bar.show(Status(False, done, 1000, allowed, check))
    (updates,) = shown
    html = [line._repr_mimebundle_([], [])["text/html"] for line in updates]
    assert "ESS 1,234 of 7,529 | 100 draws | 0:01:30 left" in html[1]
    assert "0:00:05 left" in html[2]
