"""Which rows are one observation, and which features would make a score mean little."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness import inspect
from harness.messages import Message

pytestmark = pytest.mark.filterwarnings("error")

CASES = Path(__file__).parent / "cases"
TRIPLES = np.repeat(np.arange(40), 3)


def noise(rows, seed=0, names="abcdy"):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(rows, len(names))), columns=[*names]
    )


def measured(samples, error, seed=0, names="abcdy"):
    """Each sample's values, with a new error in each of its rows."""
    values = noise(samples.max() + 1, seed, names).iloc[samples].reset_index(drop=True)
    return values + error * noise(len(samples), seed + 100, names)


def same(found, expected):
    return found.tolist() == pd.factorize(np.asarray(expected))[0].tolist()


def test_copies_are_one_observation(load):
    frame = pd.read_csv(CASES / "duplicate-rows.csv")
    for source in (CASES / "duplicate-rows.csv", frame.assign(row=range(450)), frame[["a", "y"]]):
        dataset = load(source, target="y")
        assert same(dataset.observations, frame["a"].astype(str) + frame["y"].astype(str))
        assert "300 rows are copies" in " ".join(dataset.notes)
    assert load(frame.assign(e=noise(450)["a"]), target="y", drop="e").observations.max() == 149


def test_a_sample_is_one_observation_and_no_feature(load):
    dataset = load(CASES / "replicates.csv", target="y")
    assert same(dataset.observations, dataset.frame["sample_id"])
    assert (dataset.features, dataset.identifiers) == (tuple("abcd"), ("sample_id",))
    assert "from 150 separate observations" in repr(inspect(CASES / "replicates.csv", target="y"))


@pytest.mark.parametrize(
    ("name", "spelling", "error"),
    [
        ("Specimen", "{}", 5),
        ("patient no", "10{}", 5),
        ("样品编号", "甲{}", 5),
        ("tree_id", "{}", 5),
        ("k", "K-{:03}", 5),
        ("k", "{}", 0.1),
        ("origin", "{0:x}z{0}", 0.1),
    ],
)
def test_an_id_is_found_by_name_or_by_structure(load, name, spelling, error):
    frame = measured(TRIPLES, error).assign(**{name: [spelling.format(n) for n in TRIPLES]})
    dataset = load(frame.sample(frac=1, random_state=0, ignore_index=True), target="y")
    assert (dataset.sample, dataset.features) == (name, tuple("abcd"))
    assert same(dataset.observations, dataset.frame[name])


def test_too_few_samples_get_a_caution(load):
    frame = noise(80).assign(patient=np.repeat(["P1", "P2", "P3", "P4"], 20))
    assert "--group" in load(frame, target="y").cautions[0]
    assert load(frame, target="y", group="patient").cautions == ()


def test_the_option_overrides(load):
    frame = measured(TRIPLES, 0.01).assign(sample=TRIPLES, site=TRIPLES // 4)
    named, none = (load(frame, target="y", sample=x) for x in ("Site", "none"))
    assert same(named.observations, frame["site"])
    assert "site" not in named.features
    assert same(none.observations, range(120))
    assert (
        named.fingerprint
        != load(frame, target="y", features=named.features, sample="none").fingerprint
    )


@pytest.mark.parametrize(("seed", "names"), list(enumerate(["ay", "aby", "abcdy", "abcdefghy"])))
def test_replicates_without_an_id_stay_together(load, seed, names):
    samples = np.repeat(np.arange(50), np.random.default_rng(seed).integers(1, 5, 50))
    found = load(measured(samples, 0.005, seed, names), target="y").observations
    assert pd.Series(found).groupby(samples).nunique().max() == 1
    assert found.max() >= 45


def test_repeated_settings_of_an_experiment_stay_together(load):
    settings = pd.DataFrame(list(product([1, 2, 3], repeat=3)) * 3, columns=[*"abc"])
    assert same(load(settings.assign(y=noise(81)["y"]), target="y").observations, [*range(27)] * 3)


@pytest.mark.parametrize("seed", range(6))
def test_separate_rows_and_real_categories_are_left_alone(load, seed):
    rng = np.random.default_rng(seed)
    fuel = rng.integers(0, 14, 150)
    frame = noise(150, seed) + 2 * noise(14, seed + 50).to_numpy()[fuel]
    frame = frame.assign(
        fuel=[chr(65 + n) * 3 for n in fuel], subject=rng.choice([*"ABCDEFG"], 150)
    )
    dataset = load(frame, target="y")
    assert dataset.features == (*"abcd", "fuel", "subject")
    assert same(dataset.observations, range(150))
    answers = pd.DataFrame(rng.choice(["yes", "no"], (300, 5)), columns=[*"abcdy"])
    assert same(load(answers, target="y").observations, range(300))


def test_a_feature_that_nearly_restates_the_target(load):
    frame = noise(200).assign(Btu=lambda f: 9000 + 1000 * f["y"]).drop(columns="y")
    frame["DryBtu"] = frame["Btu"] + 450 * frame["a"]
    frame["heat"] = frame["Btu"] + 60 * frame["b"]
    frame["carbon"] = frame["Btu"] + 300 * frame["c"]
    frame["Btu last year"] = frame["Btu"] + 450 * frame["d"]
    cautions = load(frame, target="Btu", drop="a,b,c,d").cautions
    assert [caution.values["name"] for caution in cautions] == ["DryBtu", "heat"]


def test_shares_that_sum_to_100_despite_a_typing_error(load):
    shares = 100 * np.random.default_rng(0).dirichlet([5, 9, 12, 3], 400)
    frame = noise(400).assign(**dict(zip("pqrs", shares.T.round(1), strict=True)))
    frame.loc[7, "q"] *= 100
    (caution,) = load(frame, target="y").cautions
    assert "'p', 'q', 'r' and 's' are nearly collinear" in caution


@pytest.mark.parametrize("seed", range(5))
def test_trends_alone_are_no_alarm_but_a_product_is(load, seed):
    frame = (0.08 + 0.01 * noise(25, seed)).cumsum().map(np.exp).assign(year=range(2000, 2025))
    assert frame.corr()["y"].min() > 0.9
    assert load(frame, target="y").cautions == ()
    cautions = load(frame.assign(e=frame["y"] / frame["a"]), target="y").cautions
    assert "Multiplied or divided, 'a' and 'e'" in cautions[0]


def test_real_tables(load, shared):
    folder = shared / "data" / "external"
    coal = " ".join(load(folder / "coal" / "coalqual_upper_wfips.xlsx", target="Btu").cautions)
    assert "'BtuMoistMMF' nearly restates" in coal
    assert "'MoistureAshFreeBtu' nearly restates" in coal
    assert "'Moisture', 'VolatileMatter', 'FixedCarbon' and 'StandardAsh' are nearly" in coal
    cars = load(folder / "tabular" / "auto_mpg.csv", target="mpg")
    assert (cars.time, cars.linked) == (None, None)
    mixes = load(folder / "tabular" / "concrete.csv", target="compressive_strength").observations
    assert mixes[920] == mixes[983] != mixes[921]  # the table repeats some rows, rounded


def test_notes_can_be_translated(load):
    frame = measured(TRIPLES, 0.01).assign(sample=TRIPLES, k=1, e=lambda f: 2 * f["y"])
    dataset = load(frame, target="y")
    assert [type(text) for text in (*dataset.notes, *dataset.cautions)] == [Message] * 3
