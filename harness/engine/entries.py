"""Rows of a leaderboard: a model with its tuner, budget and fixed parameters."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from harness.errors import InputError, unknown
from harness.models.adapter import Model, Shape
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table
from harness.tuning.space import Choice, Params, Space
from harness.tuning.tuner import Tuner

if TYPE_CHECKING:
    from harness.models.registry import Registry
    from harness.settings import Settings

BUDGET, CHEAP_BUDGET, CHEAP_ROWS = 30, 200, 200

_TREES = ("rf", "gbdt", "xgboost", "lightgbm", "catboost")
_REGRESSORS = (
    "linear",
    "ridge",
    "knn",
    *_TREES,
    "svr",
    "pso-svr",
    "bp",
    "ssa-bp",
    "gm11",
    "gm-mlp",
)
_CLASSIFIERS = ("linear", "knn", *_TREES, "svm", "mlp", "bn-k2", "bn-bic")


@dataclass(frozen=True)
class Entry:
    label: str  # as it was asked for
    model: Model
    tuner: Tuner
    budget: int
    fixed: Params = field(default_factory=dict)  # a list, for a searchable one, is its choices
    code: str = ""  # a digest of whatever code is not ours

    @property
    def base(self) -> str:
        return self.model.base or self.model.name

    @property
    def tuned(self) -> bool:
        return self.tuner.search is not None and bool(self.budget and self.model.space)

    def space(self, shape: Shape) -> Space:
        """What is searched; empty if nothing is."""
        if not self.tuned:
            return {}
        space = dict(self.model.space_for(shape))
        for name in space.keys() & self.fixed.keys():
            if isinstance(self.fixed[name], list):
                space[name] = Choice(self.fixed[name])
            else:
                del space[name]
        return space

    def params(self, shape: Shape, point: Params) -> Params:
        """The defaults, overridden by what is fixed, then by a point of the search."""
        space = self.model.space_for(shape)
        fixed = {
            name: value[0] if name in space and isinstance(value, list) else value
            for name, value in self.fixed.items()
        }
        return {**self.model.defaults_for(shape), **fixed, **point}

    def fit_seed(self, seed: int) -> int:
        return _derived(seed, self.base)

    def search_seed(self, seed: int) -> int:
        return _derived(seed, self.base, self.tuner.name)

    def obstacle(self, table: Table, recipe: Recipe) -> str | None:
        """Why this model cannot serve the table at all, if so."""
        model, task = self.model, "classification" if table.classes else "regression"
        if task not in model.tasks:
            return f"does not do {task}"
        if model.series and not model.unordered and table.period is None:
            return "needs a time column"
        if model.series and not model.unordered and recipe.cv != "rolling":
            return "needs rolling folds"
        if model.needs_features and model.drivers != "ignored":
            if model.series and not table.numeric.any():
                return "needs numeric drivers"
            if not (table.features or recipe.lags):
                return "needs features" + (", or --lags" if table.period is not None else "")
        return None


def default_lineup(table: Table, recipe: Recipe) -> tuple[str, ...]:
    rolling = recipe.cv == "rolling"
    if table.classes:
        return ("majority", *["naive"] * rolling, *_CLASSIFIERS)
    if not rolling:
        return ("mean", *_REGRESSORS, "mlp")
    seasonal = ("seasonal-naive", "seasonal-drift") if table.season > 1 else ()
    return ("naive", "drift", "mean-growth", *seasonal, *_REGRESSORS, "ensemble")


def resolve_entries(
    asked: Iterable[Any], registry: "Registry", settings: "Settings", table: Table
) -> list[Entry]:
    """Entries for names such as 'xgboost+ssa', for adapters, and for scikit-learn estimators."""
    asked, entries = list(asked), dict[str, Entry]()
    taken = {*registry.models, *(item.name for item in asked if isinstance(item, Model))}
    for item in asked:
        if not isinstance(item, str | Model):
            item = _adapter_for(item, taken | entries.keys())
        entry = _entry(item, registry, settings, table)
        if entry.label in entries:
            raise InputError(f"The model {entry.label!r} is asked for twice. Name each row once.")
        entries[entry.label] = entry
    if not entries:
        raise InputError("--models is empty. Name at least one; `harness models` lists them.")
    known = {*entries, *registry.models, *(entry.model.name for entry in entries.values())}
    for name in settings.params:
        model, plus, tuner = name.partition("+")
        if model not in known:
            raise unknown("model in the parameters", name, known)
        if plus:
            registry.tuner(tuner)
    return list(entries.values())


def _entry(item: str | Model, registry: "Registry", settings: "Settings", table: Table) -> Entry:
    from harness.models.provenance import object_digest

    if isinstance(item, str):
        label = item.strip().lower()
        name, plus, tuner_name = label.partition("+")
        model = registry.model(name)
        tuner = registry.tuner(tuner_name if plus else model.tuner)
    else:
        model, label, tuner = item, item.name, registry.tuner(item.tuner)
    cheap = model.cheap and len(table.y) <= CHEAP_ROWS
    budget = (CHEAP_BUDGET if cheap else BUDGET) if settings.budget is None else settings.budget
    fixed = {**settings.params.get(model.name, {}), **settings.params.get(label, {})}
    digest = registry.digest(model)
    code = (object_digest(model) if digest is None else digest) + (registry.digest(tuner) or "")
    try:
        json.dumps(fixed)
    except TypeError:  # a function or another object, whose repr does not show what it does
        code += object_digest(fixed)
    return Entry(label, model, tuner, budget, fixed, code)


def _adapter_for(estimator: Any, taken: set[str]) -> Model:
    """Named after its class, with a number if that name is taken."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(
            f"{estimator!r} is not a model. Give a name, a harness.Model, or an instance of a "
            "scikit-learn estimator."
        )
    from sklearn.base import clone, is_classifier

    side = "classifier" if is_classifier(estimator) else "regressor"
    stem = type(estimator).__name__.lower()
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    name = next(name for name in names if name not in taken)
    factory: dict[str, Any] = {side: partial(_configured, clone(estimator))}
    return Model(name, **factory, min_rows=2)


def _configured(estimator: Any, **params: Any) -> Any:
    from sklearn.base import clone

    return clone(estimator).set_params(**params)


def _derived(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) // 2
