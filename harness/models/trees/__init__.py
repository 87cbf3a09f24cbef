"""scikit-learn's trees and tree ensembles."""

from functools import partial
from typing import Any

from harness.messages import Message
from harness.models.adapter import Lazy, Lineage, Model, Shape, Tags
from harness.models.boosters import RATE, ROUNDS, depth, synonyms
from harness.tuning.space import Choice, Float, Int, Space

TREE_LISTS = ("monotonic_cst",)


def _forest_space(shape: Shape) -> Space:
    features = max(shape.features, 1)
    counts = sorted({max(round(share * features), 1) for share in (0.2, 0.4, 0.6, 0.8, 1)})
    return {"max_features": Choice(counts), **_tree_space(shape)}


def _tree_space(shape: Shape) -> Space:
    small = shape.rows <= 200
    return {
        "min_samples_leaf": Int(1, 4) if small else Int(1, 16, log=True),
        "max_depth": Choice((2, 3, 5, None) if small else (3, 5, 8, 12, None)),
    }


def _adaboost(side: str, **params: Any) -> Any:
    """`max_depth` is that of its trees. As everywhere in scikit-learn, None means no limit."""
    usual = 3 if side == "Regressor" else 1
    tree = Lazy(f"sklearn.tree.DecisionTree{side}")(max_depth=params.pop("max_depth", usual))
    return Lazy(f"sklearn.ensemble.AdaBoost{side}")(tree, **params)


def _both(path: str) -> tuple[Lazy, Lazy]:
    return Lazy(f"sklearn.{path}Regressor"), Lazy(f"sklearn.{path}Classifier")


tree = Model(
    "tree",
    *_both("tree.DecisionTree"),
    space=_tree_space,
    summary=Message("one decision tree"),
    lineage=Lineage(aliases=("dt", "cart", "decision-tree"), complexity=2),
    tags=Tags(cost=0.2, list_parameters=TREE_LISTS),
)
rf = Model(
    "rf",
    *_both("ensemble.RandomForest"),
    space=_forest_space,
    summary=Message("a random forest of 100 trees"),
    fast=Lazy("harness.models.trees.direct.random_forest"),
    fast_classifier=Lazy("harness.models.trees.direct.random_forest"),
    lineage=Lineage(aliases=("random-forest", "rfr")),
    tags=Tags(cost=1.5, list_parameters=TREE_LISTS),
)
extra_trees = Model(
    "extra-trees",
    *_both("ensemble.ExtraTrees"),
    space=_forest_space,
    summary=Message("100 extremely randomised trees"),
    fast=Lazy("harness.models.trees.direct.extra_trees"),
    fast_classifier=Lazy("harness.models.trees.direct.extra_trees"),
    lineage=Lineage(aliases=("et", "ert")),
    tags=Tags(list_parameters=TREE_LISTS),
)
gbdt = Model(
    "gbdt",
    *_both("ensemble.GradientBoosting"),
    space=lambda shape: {"n_estimators": ROUNDS, "learning_rate": RATE, "max_depth": depth(shape)},
    summary=Message("scikit-learn's gradient boosting"),
    fast=Lazy("harness.models.trees.direct.gradient_boosting"),
    fast_classifier=Lazy("harness.models.booster_trials.gbdt_classifier"),
    lineage=Lineage(aliases=("gbrt", "gbm", "gbr", "gradient-boosting")),
    tags=Tags(cost=1.5, synonyms=synonyms()),
)
adaboost = Model(
    "adaboost",
    partial(_adaboost, "Regressor"),
    partial(_adaboost, "Classifier"),
    space=lambda shape: {
        "n_estimators": ROUNDS,
        "learning_rate": Float(0.01, 1, log=True, grid=7),
        "max_depth": depth(shape),
    },
    summary=Message("adaptive boosting of shallow trees"),
    fast=Lazy("harness.models.trees.direct.adaboost"),
    lineage=Lineage(aliases=("ada",)),
    tags=Tags(cost=4, synonyms=synonyms()),
)
