import numpy as np
import pytest
from scipy import stats

from harness.analysis import significance
from harness.analysis.significance import Friedman, Sample


def run(gaps, correction=None):
    return Sample(gaps, correction).test(gaps)


def test_one_step_ahead_the_statistic_is_diebold_marianos(reference):
    errors, case = reference["dm_wwwusage"]["inputs"], reference["dm_variants"]
    answers = zip(case["inputs"]["variants"], *case["expected"].values(), strict=True)
    checked = 0
    for variant, statistic, p in answers:
        if (variant["h"], variant["alternative"]) == (1, "two.sided"):
            first, second = np.abs([errors["e1"], errors["e2"]]) ** variant["power"]
            gaps = (first - second)[: variant["n"], None]
            assert run(gaps)[0] == pytest.approx(statistic, abs=1e-9)
            no_overlap = significance.for_overlap(np.eye(len(gaps)))
            assert run(gaps, no_overlap)[1] == pytest.approx(p, abs=1e-9)
            checked += 1
    assert checked


def test_the_correction_for_overlap_gives_the_true_variance_of_the_mean():
    tested = sum(np.eye(8, 10, step) for step in range(3))
    gaps = tested @ np.random.default_rng(0).normal(size=(10, 20_000))
    inflation, _ = significance.for_overlap(tested)(gaps)
    estimated = gaps.var(axis=0, ddof=1).mean() / 8 * inflation
    assert estimated == pytest.approx(gaps.mean(axis=0).var(), rel=0.03)


def test_corrected_t_matches_scikit_learns_example(reference):
    given, expected = (reference["nadeau_bengio"][key] for key in ("inputs", "expected"))
    gaps = np.transpose([np.subtract(*map(given["scores"].get, pair)) for pair in given["pairs"]])
    t, p = run(gaps, significance.for_shared_training(given["n_test"] / given["n_train"]))
    assert t == pytest.approx(expected["t"], abs=5e-4)
    assert np.minimum(6 * p / 2, 1) == pytest.approx(expected["p_bonferroni"], abs=5e-4)


def test_friedmans_critical_difference_matches_demsar(reference):
    found = Friedman.of(np.array(reference["demsar2006"]["inputs"]["published_ranks"]))
    differences = [found.critical_difference(alpha) for alpha in (0.05, 0.1)]
    assert differences == pytest.approx(reference["demsar2006"]["expected"]["CD_05_10"], abs=0.005)
    assert found.p_of_gap(differences[0]) == pytest.approx(0.05)


def test_friedman_matches_scipy_with_ties():
    scores = np.random.default_rng(0).integers(4, size=(30, 6))
    found, expected = (
        Friedman.of(stats.rankdata(scores, axis=1)),
        stats.friedmanchisquare(*scores.T),
    )
    assert found.chi2 == pytest.approx(expected.statistic)
    assert found.p == pytest.approx(expected.pvalue, abs=0.02)


def test_friedman_on_two_models_is_the_sign_test():
    assert Friedman.of(np.array([[1, 2]] * 3)).p == 0.25
    ranks = np.array([[1, 2]] * 7 + [[2, 1], [1.5, 1.5]])
    assert Friedman.of(ranks).p == pytest.approx(stats.binomtest(7, 8).pvalue)
    assert Friedman.of(np.full((5, 3), 2.0)) == Friedman(0, 1, 5, 3)


def test_the_sign_flip_test_matches_scipy():
    gaps = np.random.default_rng(0).normal(0.6, size=(9, 3))
    exact = stats.permutation_test((gaps,), np.mean, permutation_type="samples")
    assert run(gaps)[1] == pytest.approx(exact.pvalue)
