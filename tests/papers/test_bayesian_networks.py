import itertools
import math
import re
import tempfile

import numpy as np
import pandas as pd
import pytest

from harness.errors import InputError
from harness.models.adapter import Context
from harness.models.bayesian_networks import BayesianNetwork, structure
from harness.models.bayesian_networks.states import kmeans_cuts, learn_bins, learn_categories

NAMES = ("产量,万吨", "R&D", "a<b", "noise")
CONTEXT = Context(features=NAMES, target="met?", classes=("no", "yes"))


def chain(rows=600):
    """产量,万吨 → R&D → the target → a<b, and a column of noise."""
    rng = np.random.default_rng(0)
    links = np.cumsum(rng.random((rows, 4)) < [0.5, 0.1, 0.1, 0.1], axis=1) % 2
    return np.column_stack([links[:, [0, 1, 3]], rng.normal(size=rows)]), links[:, 2]


def network(**params):
    return BayesianNetwork(**{"score": "bic", "context": CONTEXT, **params}).fit(*chain())


def arcs_of(model):
    return {(arc["parent"], arc["child"]) for arc in model.explain()["arcs"]}


def reference_table(shared, case):
    table = pd.read_csv(shared / "data/external" / case["inputs"]["file"], dtype=str)
    states = np.column_stack([pd.factorize(table[name])[0] for name in table])
    return list(table), states, (states.max(axis=0) + 1).tolist()


def parse(dag, names):
    families = re.findall(r"\[([^|\]]+)\|([^\]]+)\]", dag)
    return [(names.index(p), names.index(c)) for c, given in families for p in given.split(":")]


@pytest.mark.parametrize(
    "name",
    [f"bn_learning_test_{suffix}" for suffix in ("published", 0, 1, 2)]
    + ["bn_asia_3", "bn_asia_4", "bn_coronary_5"],
)
def test_scores_match_bnlearn(reference, shared, name):
    case = reference[name]
    names, states, sizes = reference_table(shared, case)
    for key, expected in case["expected"].items():
        score = key.removeprefix("empty_")
        arcs = parse(case["inputs"]["dag" if score == key else "empty_dag"], names)
        score, _, prior_rows = score.replace("bde", "bdeu").partition("_iss")
        found = structure.scores(
            structure.count_families(states, sizes, arcs), int(prior_rows or 1)
        )
        assert found[score] == pytest.approx(expected, abs=case["abs_tolerance"][key]), key


@pytest.mark.parametrize("score", ["k2", "bic"])
def test_the_search_uses_the_named_score_even_on_sparse_tables(score):
    states, sizes = np.random.default_rng(0).integers(0, 4, (30, 4)), [4] * 4
    learner = structure.make_learner(states, sizes, score)
    bits = learner.score("v3", ["v0", "v1", "v2"])
    exact = structure.scores({(0, 1, 2, 3): structure.count(states, sizes, (0, 1, 2, 3))})
    assert bits * math.log(2) == pytest.approx(exact[score], abs=1e-3)


@pytest.mark.parametrize("name", ["bn_learning_test_0", "bn_asia_4", "bn_coronary_5"])
def test_hill_climbing_gets_near_bnlearns_score(reference, shared, name):
    _, states, sizes = reference_table(shared, reference[name])
    arcs = structure.climb(structure.make_learner(states, sizes, "bic"), max_parents=4)
    found = structure.scores(structure.count_families(states, sizes, arcs))["bic"]
    assert found == pytest.approx(reference[name]["expected"]["bic"], rel=2e-3)


def test_kmeans_finds_the_best_of_all_splits():
    values = np.sort(np.random.default_rng(0).lognormal(size=25))

    def scatter(ends):
        return sum(part.var() * len(part) for part in np.split(values, ends))

    best = min(itertools.combinations(range(1, 25), 3), key=scatter)
    assert tuple(np.searchsorted(values, kmeans_cuts(values, 4))) == best


def test_common_gaps_are_a_state_and_rare_ones_are_imputed():
    values, gap = np.repeat([1.0, 5, 9], [10, 10, 30]), np.array([np.nan])
    rare, common = (learn_bins(np.append(values, gap.repeat(count)), 3) for count in (1, 10))
    assert rare.labels[rare.states(gap)[0]] == "above 7"
    assert common.labels[common.states(gap)[0]] == "missing"


def test_rare_and_unseen_categories_share_a_state():
    variable = learn_categories(np.append(np.arange(40.0), [7, 7]), tuple(map(str, range(40))))
    assert variable.states(np.array([7.0, 39, 99])).tolist() == [0, 10, 10]


@pytest.mark.parametrize("score", ["k2", "bic"])
def test_factors_of_a_known_chain(score):
    factors = network(score=score).explain()["factors"]
    assert [row["relation"] for row in factors] == ["indirect", "direct", "direct", "unrelated"]


def test_probabilities_are_those_of_pyagrums_inference():
    X, y = chain()
    model = network(required=[["noise", "a<b"], ["met?", "a<b"], ["R&D", "met?"]])
    states = model.states(X, y)
    learner = structure.make_learner(states, [2, 2, 2, 3, 2], "bic")
    learner.useSmoothingPrior(1)
    import pyagrum  # only now that the model has loaded it quietly

    graph = pyagrum.DAG()
    graph.addNodes(5)
    for arc in model.arcs_:
        graph.addArc(*arc)
    fitted = learner.learnParameters(graph)
    for row, found in zip(states[:15].tolist(), model.predict_proba(X[:15]), strict=True):
        posterior = pyagrum.getPosterior(fitted, evs=dict(enumerate(row[:4])), target=4)
        assert found == pytest.approx(posterior.tolist())


def test_constraints_are_obeyed():
    banned = [["R&D", "met?"], ["met?", "R&D"]]
    required = [["noise", "met?"], ["a<b", "met?"]]
    arcs = arcs_of(network(required=required, forbidden=banned, max_parents=1))
    assert arcs >= {*map(tuple, required)}
    assert arcs.isdisjoint(map(tuple, banned))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"required": [["nois", "met?"]]}, "Did you mean 'noise'"),
        ({"flags": ["nois"]}, "Did you mean 'noise'"),
        ({"forbidden": ["noise", "met?"]}, "a list of arcs"),
        ({"required": [["noise", "R&D"], ["R&D", "noise"]]}, "form a cycle"),
        ({"required": [["noise", "noise"]]}, "noise → noise"),
        ({"required": [["noise", "R&D"]], "forbidden": [["noise", "R&D"]]}, "both required and"),
        ({"bins": 1}, "from 2 to 12"),
    ],
)
def test_bad_parameters_are_the_users_mistake(params, message):
    with pytest.raises(InputError, match=message):
        network(**params)


def test_a_flag_keeps_only_presence():
    X, y = chain()
    X[y == 0, 3] = np.nan
    model = BayesianNetwork(flags=["noise"], context=CONTEXT).fit(X, y)
    table = pd.DataFrame(model.explain()["probabilities"])
    assert set(table.query("variable == 'noise'").state) == {"missing", "present"}
    assert set(table.query("variable == 'met?'").state) == {"no", "yes"}
    assert table.groupby(["variable", "given"]).probability.sum().to_numpy() == pytest.approx(1)
    assert (model.predict(X) == y).all()


def test_unseen_values_and_gaps_get_a_prediction():
    model = network(context=Context(NAMES, categories=(("a", "b"), ("c", "d"), (), ())))
    found = model.predict_proba(np.array([[9, 9, 1e9, -1e9], [np.nan] * 4]))
    assert (found > 0).all()
    assert found.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("score", ["k2", "bic"])
@pytest.mark.parametrize("required", [[], [["x0", "target"], ["target", "x1"]]])
@pytest.mark.parametrize("y", [[0, 1, 1, 1], [1, 1, 1, 1]])
def test_useless_columns_give_the_majority(score, required, y):
    X = np.tile([2.0, np.nan], (4, 1))
    assert BayesianNetwork(score, required=required).fit(X, y).predict(X).tolist() == [1] * 4


def test_one_signal_is_found_among_200_columns():
    X = np.random.default_rng(0).normal(size=(300, 200))
    y = (X[:, 150] > 0).astype(int)
    assert (BayesianNetwork(bins=2).fit(X[:200], y[:200]).predict(X[200:]) == y[200:]).mean() > 0.9


def test_no_file_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    network()
    assert not list(tmp_path.iterdir())
