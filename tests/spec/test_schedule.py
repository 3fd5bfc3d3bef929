from datetime import UTC, datetime, timedelta

import pytest

from tidegate.schema.errors import Invalid
from tidegate.spec.schedule import Schedule


def firings(cron, start, hours):
    """In UTC, of a schedule in Berlin, where clocks change at 01:00 UTC on 30 March and 26 October 2025."""
    schedule = Schedule.parse({"cron": cron, "timezone": "Europe/Berlin"})
    start = datetime.fromisoformat(start).replace(tzinfo=UTC)
    moment, found = start, []
    while (moment := schedule.next_after(moment)) < start + timedelta(hours=hours):
        found.append(f"{moment:%d %H:%M}")
    return found


def test_a_skipped_time_fires_once():
    assert firings("30 2 * * *", "2025-03-29", 72) == ["29 01:30", "30 01:30", "31 00:30"]
    assert firings("30 2,3 * * *", "2025-03-30", 12) == ["30 01:30"]


def test_a_repeated_time_fires_once():
    assert firings("30 2 * * *", "2025-10-25", 72) == ["25 00:30", "26 00:30", "27 01:30"]
    assert firings("*/30 2 * * *", "2025-10-25T23:00", 12) == ["26 00:00", "26 00:30"]
    assert firings("30 2 * * *", "2025-10-26T01:10", 12) == []


@pytest.mark.parametrize("day", ["2025-03-30", "2025-10-26"])
def test_an_hourly_schedule_follows_real_time(day):
    assert firings("15 * * * *", day, 3) == [f"{day[-2:]} 0{hour}:15" for hour in range(3)]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "minute"),
        ({"cron": "0 0 30 2 *"}, "day-of-month"),
        ({"cron": "0 0 * * *", "timezone": "Europe/Berln"}, 'did you mean "Europe/Berlin"'),
        ({"cron": "0 0 * * *", "timezone": "../../etc/passwd"}, "no time zone"),
    ],
)
def test_a_wrong_schedule_names_the_cause(keys, cause):
    with pytest.raises(Invalid, match=cause):
        Schedule.parse(keys)
