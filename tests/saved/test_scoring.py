import json
import pickle

import numpy as np
import pandas as pd
import pytest
from support import panel, samples

import harness
from harness.errors import InputError
from harness.protocol.gaps import GapFiller
from harness.saved.conformal import Conformal

SHARES = ["water", "gas", "carbon", "ash"]


def fuels(rows, seed=0):
    """Four shares that add up to 100 but for rounding. Wetter fuel is harder to predict."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(100 * random.dirichlet([2, 12, 16, 4], rows), columns=SHARES).round(2)
    noise = random.normal(0, 0.1 + 0.08 * table.water)
    return table.assign(y=0.36 * table.carbon + 0.3 * table.gas - 0.05 * table.water + noise)


@pytest.fixture(scope="module")
def lab(bench):
    table = fuels(600)
    table.insert(0, "Sample ID", [f"{at:04}" for at in range(600)])
    return bench(table, models="linear", repeats=1)


def test_each_kind_of_unusual_row_is_flagged_with_its_reason(lab):
    cases = {
        "": [6, 35, 47, 12],
        "fractions": [0.06, 0.35, 0.47, 0.12],
        "water is 95, outside": [95, 2, 2, 1],
        "each possible": [15, 50, 60, 20],
        "no usable value of gas and carbon": [6, None, None, 12],
        "no usable value of water, gas, carbon and ash": [None] * 4,
    }
    made = harness.predict(lab, pd.DataFrame(cases.values(), columns=SHARES))
    assert made.in_range.tolist() == [True] + [False] * 5
    assert made.reason[0] == ""
    assert all(words in reason for words, reason in zip(cases, made.reason, strict=True))
    width = made.upper - made.lower
    assert (width[1:4] > 3 * width[0]).all()
    assert (made.lower < fuels(600).y.max()).all() and (made.upper > fuels(600).y.min()).all()


def test_a_flagged_row_is_never_taken_for_an_easy_one(bench):
    trees = bench(fuels(600), models="lightgbm", repeats=1, budget=0)
    usual = harness.predict(trees, fuels(300, seed=1))
    dry = harness.predict(trees, pd.DataFrame([[0.05, 35, 46, 17.5]], columns=SHARES))
    assert not dry.in_range[0]
    assert (dry.upper - dry.lower)[0] > (usual.upper - usual.lower).median()


def test_usual_rows_pass_and_are_covered_whether_easy_or_hard(lab):
    new = fuels(3000, seed=1)
    made = harness.predict(lab, new, coverage=0.9)
    assert made.in_range.mean() > 0.98
    covered, third = new.y.between(made.lower, made.upper), pd.qcut(new.water, 3, labels=False)
    assert covered.groupby(third).mean().between(0.85, 0.95).all()
    needed = 2 * 1.645 * (0.1 + 0.08 * new.water)  # if the noise were known
    assert (made.upper - made.lower).mean() == pytest.approx(needed.mean(), rel=0.15)


def test_a_gap_among_shares_is_what_the_others_leave(lab):
    new = fuels(50, seed=2)
    whole, gappy = (harness.predict(lab, rows) for rows in (new, new.assign(water=np.nan)))
    assert gappy.predicted.tolist() == pytest.approx(whole.predicted.tolist(), abs=0.2)
    assert gappy.in_range.mean() > 0.9 and set(gappy.filled) == {"water"}


def test_a_first_format_file_keeps_its_absurd_number_but_not_its_narrow_interval(lab, tmp_path):
    document = json.loads(json.dumps(lab.saved["linear"])) | {"format_version": 1}
    (path := tmp_path / "linear.json").write_text(json.dumps(document))
    rows = [[6, 35, 47, 12], [15, 33, 42, 10], [None, 28, 37, 10]]
    made = harness.predict(path, pd.DataFrame(rows, columns=SHARES))
    width = made.upper - made.lower
    assert width[0] == pytest.approx(width[1])
    assert abs(made.predicted[2] - 20) > 20 and not made.in_range[2]
    assert made.lower[2] < 21 < made.upper[2]


def test_a_gap_that_nothing_determines_widens_the_interval_enough(bench):
    results, new = bench(samples(150), models="linear", repeats=1), samples(500, seed=1)
    made = harness.predict(results, new.assign(x0=np.nan), coverage=0.9)
    assert not made.in_range.any()
    assert new.y.between(made.lower, made.upper).mean() > 0.8


def test_identifiers_are_kept_as_they_were_written(lab, tmp_path):
    (path := tmp_path / "new.csv").write_text(
        "sample id,No.,reason,depth,water,gas,carbon,ash\n"
        "007,1,late,3.5,6,35,47,12\n010,2,spilt,4,7,34,47,12\n"
    )
    lines = harness.predict(lab, path).to_csv(index=False).splitlines()
    assert lines[0].startswith("sample id,No.,input_reason,predicted,lower,upper,in_range,reason")
    assert lines[1].startswith("007,1,late,")


def test_over_time_it_is_the_change_that_is_judged(bench):
    table = panel("AB", 24)
    results = bench(table[table.year <= 2020], group="region", models="linear")
    new = table[table.year > 2020].reset_index(drop=True)
    usual = harness.predict(results, new)
    assert usual.in_range.all()  # though every level is beyond those of training
    assert usual[["year", "region"]].equals(
        new[["year", "region"]].astype({"year": usual.year.dtype})
    )
    new.loc[1:2, "a"] *= 1000
    made = harness.predict(results, new)
    assert made.in_range.tolist() == [True, False, False, True, True, True]
    assert "a changes by" in made.reason[1] and "earlier period" in made.reason[2]
    assert made.predicted[2] > 20 * new.y[2] > 20 * made.lower[2]


def test_conformal_takes_the_textbook_rank_and_knows_its_limit():
    each = np.arange(9)
    conformal = Conformal(each + 1.0, np.zeros((9, 1)), each, each)
    assert conformal.offsets(np.zeros((1, 1)), 0.8).ravel().tolist() == [-8, 8]  # ⌈0.8 × 10⌉
    with pytest.raises(InputError, match=r"needs 19 .* there are 9"):
        conformal.constant(0.95)


def test_replicates_do_not_vouch_for_each_others_errors():
    random = np.random.default_rng(0)
    unit, X = np.repeat(np.arange(150), 6), random.normal(size=(150, 3))
    conformal = Conformal(random.normal(size=150)[unit], X[unit], np.arange(900), unit)
    lower, upper = conformal.offsets(random.normal(size=(2000, 3)), 0.9)
    errors = random.normal(size=2000)
    assert ((lower < errors) & (errors < upper)).mean() > 0.85


def test_only_a_column_that_the_others_determine_is_filled_from_them():
    training = np.c_[fuels(200)[SHARES], np.random.default_rng(5).normal(size=(200, 2))]
    training[5:, 5] = np.nan  # a nearly empty column must not hide the relation
    filler = pickle.loads(pickle.dumps(GapFiller(training, related=True)))
    filled = filler(np.array([[np.nan, 30, np.nan, 10, np.nan, np.nan]]))[0]
    assert filled[:4].sum() == pytest.approx(100, abs=0.02)
    assert filled[4:].tolist() == np.nanmedian(training[:, 4:], axis=0).tolist()
