import re

from harness import inspect

YEARS = [year for year in range(2000, 2020) if year not in (2003, 2004)]
TABLE = "Waste / year,x,y / " + " / ".join(
    f"{year},{year % 7},{'' if year == 2007 else 100 + year % 3 + 80 * (year >= 2015)}"
    for year in YEARS
)


def test_the_account_has_layout_roles_gaps_breaks_and_folds(save):
    text = str(inspect(save(TABLE), target="y", folds=2))
    for line in (
        "Skipped above the header: 'Waste'",
        r"y +target +number +1 +100 to 182",
        "No row: 2003 to 2004",
        "No target: 2007",
        r"typos: 2015 \(\+80%\)\.",
        r"1 +2000 to 2018 +2019 +17 +1 +3",
    ):
        assert re.search(line, text), text


def test_it_needs_neither_a_target_nor_folds_that_fit(save):
    assert inspect(save(TABLE)).frame["year"].tolist() == YEARS
    assert "Add --target" in str(inspect(save(TABLE)))
    assert "A bench would stop here" in str(inspect(save(TABLE), target="y", folds=50))


def test_jumps_are_found_under_a_threshold_of_zero(save):
    rows = (f"{year},{year**2 % 7 - 40 + 80 * (year >= 2015)}" for year in range(2000, 2020))
    path = save(" / ".join(["year,y", *rows]))
    assert "typos: 2015" in str(inspect(path, target="y", threshold=0))
