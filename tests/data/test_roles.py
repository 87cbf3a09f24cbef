import numpy as np
import pandas as pd
import pytest

from harness import InputError
from harness.data import columns


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": range(36),
            "firm": np.repeat(list("ABCDEF"), 6),
            "Year": np.tile(np.arange(2015, 2021), 6),
            "GDP(亿元)": rng.random(36),
            "产量,万吨": rng.random(36),
            "kind": rng.choice(["state", "private"], 36),
            "remark": [f"checked on day {at}" for at in range(36)],
            "y": rng.random(36),
        }
    )


def test_roles_are_found_and_reported(load, panel):
    dataset = load(panel, target="Y")
    assert (dataset.time, dataset.group) == ("Year", "firm")
    assert dataset.features == ("GDP(亿元)", "产量,万吨", "kind")
    assert dataset.units == {"GDP(亿元)": "亿元"}
    assert all(repr(name) in " ".join(dataset.notes) for name in ("Year", "firm", "id", "remark"))


def test_the_order_of_rows_changes_nothing(load, panel):
    shuffled = panel.sample(frac=1, random_state=0)
    assert load(shuffled, target="y").fingerprint == load(panel, target="y").fingerprint


def test_features_by_name(load, panel):
    def features(**options):
        return load(panel, target="y", **options).features

    assert features(features="产量,万吨, gdp,id") == ("产量,万吨", "GDP(亿元)", "id")
    assert features(drop="kind,产量,万吨") == ("GDP(亿元)",)
    assert features(features="none") == ()
    assert len(load("anhui_iswg", features="all").features) == 9


def test_a_name_must_mean_one_column():
    with pytest.raises(InputError, match="could be"):
        columns.find("gdp", ["GDP(元)", "GDP(美元)"])
    with pytest.raises(InputError, match="Did you mean 'gdp_100m_yuan'"):
        columns.find("gdp", ["year", "gdp_100m_yuan"])


def test_ignoring_time_is_cautioned(load, panel):
    dataset = load(panel, target="y", time="none")
    assert dataset.time is None
    assert "future" in dataset.cautions[0]


def test_years_are_time_under_any_name_but_measurements_are_not(load):
    y = np.sin(range(12))
    assert load(pd.DataFrame({"jaar": range(2001, 2013), "y": y}), target="y").time == "jaar"
    assert load(pd.DataFrame({"year": range(100, 112), "y": y}), target="y").time == "year"
    others = {"x": range(12), "built": [1990, 1995, 2003] * 4, "time": [10, 20, 30, 40] * 3}
    dataset = load(pd.DataFrame({**others, "y": y}), target="y")
    assert (dataset.time, dataset.features) == (None, ("x", "built", "time"))


def test_numeric_codes_can_be_the_group(load, panel):
    coded = panel.assign(firm=np.repeat(np.arange(6) + 110, 6))
    assert load(coded, target="y").frame["firm"].iloc[0] == "110"


def test_train_until_drops_later_rows_and_breaks(load):
    dataset = load("anhui_iswg", train_until="2018年")
    assert (dataset.frame["year"].max(), dataset.breaks) == (2018, (2016,))


def test_classes(load, panel):
    assert load(panel, target="kind").classes == ("private", "state")
    assert load(panel.assign(y=[2, 10] * 18), target="y", task="classification").classes == (2, 10)
    dataset = load(panel, target="y", threshold=0.5)
    assert dataset.classes == (0, 1)
    assert dataset.frame["y"].tolist() == panel["y"].tolist()


def test_signs_override_the_cards(load):
    signs = load("anhui_iswg", signs={"GDP_100m_yuan": "-", "raw_coal_output_10kt": "any"}).signs
    assert signs["gdp_100m_yuan"] == -1
    assert signs["energy_consumption_10k_tce"] == 1
    assert "raw_coal_output_10kt" not in signs


def test_a_restated_target_is_pointed_out(load, panel):
    def cautions(target="y", **extra):
        return " ".join(load(panel.assign(**extra), target=target).cautions)

    assert cautions() == ""
    assert "'f' restates" in cautions(f=(panel["y"] * 1800 + 32).round(1))
    assert "'f' restates" in cautions(f=np.log(panel["y"]))
    assert "'GDP(亿元)' and 'f' restate" in cautions(f=panel["y"] - panel["GDP(亿元)"])
    assert "'f' restates" in cautions("kind", f=panel["kind"].str[0])
    assert "sum of the others" in cautions(firm=panel["firm"].replace("A", "全国"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "--target. The columns are: id, GDP"),
        ({"target": "kindd"}, "Did you mean 'kind'"),
        ({"time": "y"}, "cannot be two"),
        ({"features": "y,kind"}, "'y' is the target"),
        ({"drop": "y"}, "cannot name the target"),
        ({"group": "none"}, "Duplicate period"),
        ({"time": "kind"}, "which is not a period"),
        ({"threshold": 5}, "every row in one class"),
        ({"target": "kind", "threshold": 5}, "needs a target of numbers"),
        ({"task": "classification"}, "Use --threshold"),
        ({"train_until": 2014}, "the first period is 2015"),
        ({"train_until": 2016, "time": "none"}, "needs a time column"),
    ],
)
def test_a_wrong_option_is_named(load, panel, options, message):
    with pytest.raises(InputError, match=message):
        load(panel, **{"target": "y", **options})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year,y / 2019,1 / 2020,2 / 2019,3", r"2019 2 times \(row 2, row 4\)"),
        ("city,year,y / a,2019,1 / a,2020,2 / b,2019,3 / b,2019,4", "2019 2 times for 'b'"),
        ("year,y / 2019,1 / ,2 / 2021,3", "row 3, is empty"),
        ("year,y / 2019,1 / 20200,2 / 2021,3", "row 3, holds '20200'"),
        ("year,y / 2019,1 / 2020Q1,2 / 2021,3", "row 3, holds '2020Q1'"),
        ("date,y / 2019-01-05,1 / 2019-01-06,2 / 2019-08-20,3", "not evenly spaced"),
    ],
)
def test_faulty_periods_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
