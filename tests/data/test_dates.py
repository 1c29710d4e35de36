from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slowwave.data.dates import EPOCH, ORDERS, seconds
from slowwave.data.encoders.date import YEARLY
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.readers.files import read
from slowwave.data.records import Layout, Options, Records

DAYS = {
    "dmy": ["%d/%m/%Y", "%d-%m-%y", "%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%d-%b-%y", "%Y-%m-%d"],
    "mdy": ["%m/%d/%y", "%d.%m.%Y", "%b %d, %Y", "%A, %B %dth %Y", "%Y/%m/%d", "%Y年%m月%d日"],
    "ymd": ["%y-%m-%d", "%Y%m%d", "%a, %d %b %Y"],
}
TIMES = [" %H:%M", "T%H:%M:00.000Z", " %I:%M %p", " at %I:%M%p", " %H:%M:00+05:30", " %H:%M:00 CET"]


@given(st.integers(0, 50_000_000), st.sampled_from(TIMES))
def test_what_strftime_writes_is_read_back(minutes, clock):
    time = EPOCH + timedelta(minutes=minutes)
    for order, forms in DAYS.items():
        for form in forms:
            assert seconds(time.strftime(form), order) == minutes // 1440 * 86_400, form
            assert seconds(time.strftime(form + clock), order) == minutes * 60, form


@pytest.mark.parametrize(
    "text",
    [
        *("Wed Feb  5 14:00:00 2025", "Wed Feb 05 14:00:00 +0000 2025", "05FEB2025:14:00:00"),
        *("05/Feb/2025:14:00:00 +0100", "20250205T140000Z", "20250205140000", "5.2.2025 14.00"),
        *("2025-02-05_14-00-00", "5 Feb 2025 2pm", "1738764000", "1738764000123"),
    ],
)
def test_times_as_programs_write_them(text):
    assert seconds(text, "mdy") == (datetime(2025, 2, 5, 14) - EPOCH).total_seconds()


@pytest.mark.parametrize(
    "text", ["may", "fri", "1.2.10", "2025", "12-34", "31/02/2025", "45:10", "10-19", "AB-12-25"]
)
def test_other_things_are_no_dates(text):
    assert [seconds(text, order) for order in ORDERS] == [None] * 3


def test_one_date_or_an_option_settles_the_order(tmp_path):
    def first_month(cells, **options):
        (tmp_path / "a.csv").write_text("day,label\n" + "".join(f"{cell},x\n" for cell in cells))
        [column] = read(tmp_path / "a.csv", Options(**options)).dates
        return (EPOCH + timedelta(seconds=column[0])).month

    assert first_month(["01/02/2025", "13/02/2025"]) == first_month(["1/2/25"], dates="dmy") == 2
    assert first_month(["01/02/2025", "02/13/2025"]) == first_month(["1/2/25"], dates="mdy") == 1


def test_a_later_file_may_show_its_habits_far_down(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("day;cost;label\n" + "01/02/2025;1.250;x\n" * 5_000 + "13/02/2025;1,5;x\n")
    records = read(path, layout=Layout("table", columns=["day", "cost"], dates=["day"]))
    assert (records.dates[0][0], records.numbers[0, 0]) == (seconds("2025-02-01", "ymd"), 1250)


def days(start, count):
    first = (start - EPOCH).total_seconds()
    layout = Layout("table", columns=["day"], dates=["day"])
    return Records(layout, np.empty((count, 0)), dates=[first + 86_400 * np.arange(count)])


def test_a_short_lesson_sees_only_what_comes_round_again():
    january, july = days(datetime(2025, 1, 1), 31), days(datetime(2026, 7, 1), 31)
    encoder = InputEncoder().extend(january)
    np.testing.assert_allclose(encoder.encode(july), encoder.encode(january), atol=1e-5)


def test_a_long_lesson_sees_seasons_and_age():
    encoder = InputEncoder().extend(days(datetime(2020, 1, 1), 1000))
    yearly = encoder.encode(days(datetime(2021, 1, 1), 1462))[[0, 182, 1461], YEARLY]
    np.testing.assert_allclose(yearly[0, :4], yearly[2, :4], atol=0.01)
    assert abs(yearly[0] - yearly[1]).max() > 1.9
    assert yearly[2, -1] > yearly[0, -1] + 1
