import numpy as np
import pytest
from support import panel, samples, study_of, yearly

from harness import InputError


def years(study, rows):
    return study.dataset.frame["year"].iloc[rows].tolist()


def test_twelve_years_give_five_origins_with_room_to_tune():
    study = study_of(yearly(12))
    assert [years(study, fold.test) for fold in study.plan.folds] == [
        [y] for y in range(2007, 2012)
    ]
    assert [len(fold.inner) for fold in study.plan.folds] == [2, 3, 3, 3, 3]


def test_lags_use_up_training_rows():
    assert len(study_of(yearly(12), lags=2).plan.folds) == 3


def test_folds_are_the_last_origins_with_every_step():
    study = study_of(yearly(20), folds=2, horizon=3)
    tests = [years(study, fold.test) for fold in study.plan.folds]
    assert tests == [[2016, 2017, 2018], [2017, 2018, 2019]]


@pytest.mark.parametrize(
    ("table", "options"),
    [(panel(rows=16), {"horizon": 2}), (samples(), {}), (panel("ABCDEF"), {"cv": "group"})],
)
def test_inner_folds_stay_inside_the_training_rows(table, options):
    for fold in study_of(table, **options).plan.folds:
        assert not set(fold.train) & set(fold.test)
        assert fold.inner
        for inner in fold.inner:
            assert {*inner.train, *inner.test} <= set(fold.train)
            assert not set(inner.train) & set(inner.test)


def test_a_panel_is_cut_between_whole_periods():
    study = study_of(panel())
    for fold in study.plan.folds:
        assert len(fold.test) == 3
        assert max(years(study, fold.train)) < min(years(study, fold.test))


def test_grouped_folds_never_split_a_group():
    study = study_of(samples().assign(mine=list("ABCDEF") * 10), group="mine")
    assert len(study.plan.folds) == 5
    for outer in study.plan.folds:
        for fold in (outer, *outer.inner):
            assert not set(study.table.group[fold.train]) & set(study.table.group[fold.test])


def test_repeated_folds_score_each_row_once_per_repeat_and_keep_the_class_shares():
    study = study_of(samples().assign(y=["rare"] * 10 + ["usual"] * 50), repeats=2)
    assert (np.bincount(np.concatenate([fold.test for fold in study.plan.folds])) == 2).all()
    assert {(study.table.y[fold.test] == 0).sum() for fold in study.plan.folds} == {2}


def test_only_a_request_shuffles_time_and_it_is_marked():
    assert not study_of(yearly()).plan.leaking
    assert study_of(yearly(), cv="kfold").plan.leaking


def test_periods_without_drivers_are_scored_only_with_forecast_drivers():
    table = yearly()
    table.loc[18:, ["a", "b"]] = np.nan
    known, forecast = study_of(table), study_of(table, drivers="forecast")
    assert years(known, known.plan.folds[-1].test) == [2017]
    assert years(forecast, forecast.plan.folds[-1].test) == [2019]


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (yearly(4), {}, "needs 5 .* has 4"),
        (yearly(12), {"folds": 5, "inner_folds": 3}, "--inner-folds 3 does not fit"),
        (samples(8), {"folds": 10}, "need 10 rows .* has 8"),
        (samples(), {"lags": 1}, "--lags needs a time column"),
        (samples(), {"cv": "group"}, "needs a group column"),
        (panel(["Anhui", "Hubei"]), {"focus": "Anhiu"}, "Did you mean 'Anhui'"),
    ],
)
def test_what_does_not_fit_is_refused(table, options, words):
    with pytest.raises(InputError, match=words):
        study_of(table, **options)


def test_repeats_of_grouped_folds_differ():
    table = samples(55).assign(mine=np.repeat(list("ABCDEFGHIJ"), range(1, 11)))
    folds = study_of(table, group="mine", repeats=3).plan.folds
    assert len({fold.test.tobytes() for fold in folds}) > 10
