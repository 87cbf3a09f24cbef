import json
from dataclasses import asdict

import pandas as pd
import pytest

from harness import InputError
from harness.data.calendar import Calendar


@pytest.fixture
def series(load):
    def of(periods, **options):
        frame = pd.DataFrame({"when": periods, "y": range(len(periods))})
        return load(frame, target="y", time="when", **options)

    return of


@pytest.mark.parametrize(
    ("periods", "labels", "numbers", "season"),
    [
        (["2021年", "FY2019", "2020"], [2019, 2020, 2021], [0, 1, 2], 1),
        ([2000, 2005, 2015], [2000, 2005, 2015], [0, 1, 3], 1),
        (["2010-11", "2011-12", "2012-13"], [2010, 2011, 2012], [0, 1, 2], 1),
        (["2019-12-31", "2020-12-31"], [2019, 2020], [0, 1], 1),
        (["2020年第四季度", "Q1 2021", "2021-Q3"], ["2020Q4", "2021Q1", "2021Q3"], [0, 1, 3], 4),
        (["2020-09-30", "2020-12-31"], ["2020Q3", "2020Q4"], [0, 1], 4),
        (["Dec-20", "2021M01", "2021年3月"], ["2020-12", "2021-01", "2021-03"], [0, 1, 3], 12),
        ([202012, 202101], ["2020-12", "2021-01"], [0, 1], 12),
        (["01/12/2020", "01/01/2021"], ["2020-12", "2021-01"], [0, 1], 12),
        (["2021-01-31", "2021-02-28"], ["2021-01", "2021-02"], [0, 1], 12),
        (["2021-W01", "2021-W02"], ["2021-01-04", "2021-01-11"], [0, 1], 52),
        (["12/01/2021", "13/01/2021"], ["2021-01-12", "2021-01-13"], [0, 1], 7),
        (
            ["1/12/2021", "Jan 13, 2021", "1/14/21"],
            [f"2021-01-{d}" for d in (12, 13, 14)],
            [0, 1, 2],
            7,
        ),
        ([0, 1, 3], [0, 1, 3], [0, 1, 3], 1),
    ],
)
def test_spellings(series, periods, labels, numbers, season):
    dataset = series(periods)
    calendar = Calendar(**json.loads(json.dumps(asdict(dataset.calendar))))
    assert dataset.frame["when"].tolist() == labels == [calendar.label(n) for n in numbers]
    assert calendar.index(labels).tolist() == sorted(calendar.index(periods)) == numbers
    assert calendar.season == season


def test_working_days_have_no_gap_at_weekends(series):
    calendar = series(pd.bdate_range("2021-01-04", periods=10)).calendar
    assert (calendar.label(5), calendar.season) == ("2021-01-11", 5)
    with pytest.raises(InputError, match="every weekday"):
        calendar.index(["2021-01-09"])


def test_ambiguous_dates_need_an_order(series):
    dates = ["01/02/2021", "01/03/2021"]
    with pytest.raises(InputError, match="2021-02-01 or 2021-01-02"):
        series(dates)
    assert series(dates, dates="day-first").frame["when"].tolist() == ["2021-02", "2021-03"]
    assert series(dates, dates="month-first").calendar.label(0) == "2021-01-02"


@pytest.mark.parametrize("label", ["2003", "2005Q1", "soon", ""])
def test_a_period_off_the_calendar_is_refused(label):
    with pytest.raises(InputError, match="like 2000 or 2005"):
        Calendar("year", 2000, 5).index([label])


def test_periods_in_other_shapes(read):
    months = ["2019-12", "2020-01"]
    assert read("year,month,y / 2019,12,1 / 2020,Jan,2", drop="month")["year"] == months
    assert read("date,y / 43800,1 / 43831,2")["date"] == months
    assert read("period,y / 2019.10,1 / 2019.09,2")["period"] == ["2019-09", "2019-10"]
