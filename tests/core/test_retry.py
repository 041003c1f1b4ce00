import time
from email.utils import formatdate

import pytest

from skillmill.core import retry


@pytest.fixture
def far_from_greenwich():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("far_from_greenwich")
@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        (" 1.5 ", 1.5),
        (formatdate(784111777, usegmt=True), 7),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 7),
        ("Sun Nov  6 08:49:37 1994", 7),
        (formatdate(0, usegmt=True), 0),
        ("Sun, 06 Nov 99999999999999999999 08:49:37 GMT", None),
        ("-1", None),
        ("nan", None),
        ("soon", None),
        ("", None),
    ],
)
def test_retry_after_in_all_its_forms(value, seconds, monkeypatch):
    monkeypatch.setattr(retry.time, "time", lambda: 784111770)
    assert retry.retry_after(value) == seconds


def test_backoff_doubles_with_jitter():
    for failures, longest in {1: 1, 2: 2, 3: 4, 7: 64}.items():
        waits = {retry.backoff(failures) for _ in range(20)}
        assert longest / 2 <= min(waits) < max(waits) <= longest


def test_calls_are_spaced_by_their_gap_and_by_holds(monkeypatch):
    now = 100.0
    monkeypatch.setattr(retry.time, "monotonic", lambda: now)
    pace = retry.Pace()
    assert [pace.take(2), pace.take(2), pace.take(0)] == [0, 2, 0]
    now += 2
    assert [pace.take(2), pace.take(2)] == [0, 2]
    pace.hold(9)
    pace.hold(1)
    assert [pace.take(2), pace.take(0)] == [9, 9]
