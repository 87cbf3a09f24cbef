import numpy as np
import pytest
from scipy import stats

from harness.analysis import resampling, significance


def test_diebold_mariano_matches_r(reference):
    errors, case = reference["dm_wwwusage"]["inputs"], reference["dm_variants"]
    answers = zip(case["inputs"]["variants"], *case["expected"].values(), strict=True)
    checked = 0
    for variant, statistic, p in answers:
        if (variant["varestimator"], variant["alternative"]) == ("acf", "two.sided"):
            first, second = np.abs([errors["e1"], errors["e2"]]) ** variant["power"]
            found = significance.diebold_mariano((first - second)[: variant["n"]], variant["h"])
            assert found == pytest.approx(statistic, abs=1e-9)
            assert significance.two_sided(found, variant["n"] - 1) == pytest.approx(p, abs=1e-9)
            checked += 1
    assert checked == 8


def test_diebold_mariano_survives_a_negative_variance():
    assert 0 < significance.diebold_mariano(np.array([3.0, -1] * 5), horizon=2) < np.inf


def test_corrected_t_matches_scikit_learns_example(reference):
    given, expected = (reference["nadeau_bengio"][key] for key in ("inputs", "expected"))
    gaps = np.transpose([np.subtract(*map(given["scores"].get, pair)) for pair in given["pairs"]])
    t = significance.corrected_t(gaps, given["n_test"] / given["n_train"])
    assert t == pytest.approx(expected["t"], abs=5e-4)
    one_sided = significance.two_sided(t, 99) / 2
    assert np.minimum(6 * one_sided, 1) == pytest.approx(expected["p_bonferroni"], abs=5e-4)


def test_friedman_matches_demsar(reference):
    ranks = np.array(reference["demsar2006"]["inputs"]["published_ranks"])
    expected = reference["demsar2006"]["expected"]
    assert significance.friedman(ranks).chi2 == pytest.approx(expected["chi2_F"], abs=0.005)
    differences = [significance.friedman(ranks, a).critical_difference for a in (0.05, 0.1)]
    assert differences == pytest.approx(expected["CD_05_10"], abs=0.005)


def test_friedman_matches_scipy():
    scores = np.random.default_rng(0).normal(size=(12, 35))
    found = significance.friedman(stats.rankdata(scores, axis=1))
    assert (found.chi2, found.p) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))
    q = stats.studentized_range.ppf(0.9, 35, np.inf) / np.sqrt(2)
    assert found.critical_difference == pytest.approx(q * np.sqrt(35 * 36 / (6 * 12)))


def test_the_sign_flip_test_matches_scipy():
    gaps = np.random.default_rng(0).normal(0.6, size=(9, 3))
    _, p, adjusted = resampling.sign_flip_test(gaps)
    exact = stats.permutation_test((gaps,), np.mean, permutation_type="samples")
    assert p == pytest.approx(exact.pvalue)
    assert (p <= adjusted).all()
    assert (adjusted <= 3 * p + 0.05).all()


def test_holm_does_not_count_missing_tests():
    adjusted = significance.holm(np.array([0.04, np.nan, 0.01]))
    assert adjusted == pytest.approx([0.04, np.nan, 0.02], nan_ok=True)
