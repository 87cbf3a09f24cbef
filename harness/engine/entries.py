"""Rows of a leaderboard: from what the user asked for to a model, its tuner and its parameters."""

import hashlib
import json
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from harness.errors import InputError
from harness.messages import Message
from harness.models import RESERVED
from harness.models.adapter import Model, Shape
from harness.protocol.recipe import Recipe
from harness.protocol.table import Table
from harness.tuning.space import Choice, Params, Space, dimension_of
from harness.tuning.tuner import Tuner, tuner_from

if TYPE_CHECKING:
    from harness.models.registry import Registry
    from harness.protocol.study import Study

BUDGET, LARGE_BUDGET, LARGE_BUDGET_ROWS = 30, 200, 200
USUAL_TUNER = "tpe"  # for ranges that are given to a model which is not tuned by default


@dataclass(frozen=True)
class Entry:
    """One row of a leaderboard."""

    label: str  # as it was asked for
    model: Model
    tuner: Tuner
    budget: int
    fixed: Params = field(default_factory=dict)  # the user's values
    ranges: Space = field(default_factory=dict)  # the user's ranges and choices
    given_as: frozenset[str] = frozenset()  # the keys of `params` that these came from
    variant: str | None = None  # its name among the study's variants
    starts: Mapping[str, Tuner] = field(default_factory=dict)  # for the starting weights
    names_tuner: bool = False  # whether its name says how it is searched, as svr+pso does
    summary: str = ""  # what the model is, and how it is searched if that is not its usual way
    built_in: bool = False  # whether the model is ours, whatever tunes it
    code: str = ""  # a digest of whatever code is not ours

    @property
    def base(self) -> str:
        return self.model.lineage.base or self.model.name

    @property
    def start(self) -> str | None:
        """The tuner of the starting weights, or "none"; None if the model has no such weights."""
        usual = self.model.lineage.start
        return usual and str(self.fixed.get("start", usual))

    @property
    def tuned(self) -> bool:
        searchable = self.model.space or self.ranges
        return self.tuner.search is not None and bool(self.budget and searchable)

    def recipe(self, study: "Study") -> Recipe:
        return study.variants[self.variant] if self.variant else study.recipe

    def space(self, shape: Shape) -> Space:
        """What is searched; empty if nothing is."""
        if not self.tuned:
            return {}
        space = {**self.model.space_for(shape), **self.ranges}
        return {name: each for name, each in space.items() if name not in self.fixed}

    def params(self, shape: Shape, point: Params) -> Params:
        """The defaults, overridden by the user's values, then by a point of the search."""
        firsts = {name: r.values[0] for name, r in self.ranges.items() if isinstance(r, Choice)}
        return {**self.model.defaults_for(shape), **firsts, **self.fixed, **point}

    def fit_seed(self, seed: int) -> int:
        return _derived(seed, self.base)

    def search_seed(self, seed: int) -> int:
        return _derived(seed, self.base, self.tuner.name)

    def obstacle(self, table: Table, recipe: Recipe) -> Message | None:
        """Why this model cannot serve the table at all, if so."""
        model, offered = self.model, [name not in recipe.without for name in table.features]
        if table.task not in model.tasks:
            return (
                Message("does not do classification")
                if table.classes
                else Message("does not do regression")
            )
        if model.series and not model.tags.unordered and table.period is None:
            return Message("needs a time column")
        if model.series and not model.tags.unordered and recipe.cv != "rolling":
            return Message("needs rolling folds")
        if model.tags.needs_features and model.drivers != "ignored":
            if model.series and not table.numeric[offered].any():
                return Message("needs numeric drivers")
            if not (any(offered) or recipe.lags):
                timed = table.period is not None
                return Message("needs features, or --lags") if timed else Message("needs features")
        return None


class Entries:
    """Makes the entries of one study, from names such as `xgboost+ssa` or `WOA-LSTM`, from
    adapters, and from scikit-learn estimators."""

    def __init__(self, study: "Study", registry: "Registry") -> None:
        self.study, self.settings, self.registry = study, study.settings, registry
        self.own_tuners: dict[str, Tuner] = {}  # those that were handed over in Python
        self._wrapped: dict[int, Tuner] = {}  # the same, by the object that was handed over
        self.tuners = [self.tuner(item) for item in self.settings.tuners or ()]

    def rows(self, asked: Iterable[Any], each_tuner: bool = True) -> list[Entry]:
        """The asked models, under each of the settings' tuners, and then the settings' variants."""
        asked, rows = list(asked), dict[str, Entry]()
        plugins = self.registry.models.keys() - self.registry.built_in.keys()
        taken = {*RESERVED, *plugins, *(getattr(item, "name", str(item)) for item in asked)}
        for item in asked:
            entry = self.entry(_adapter_for(item, taken | rows.keys()))
            for each in self._under_each_tuner(entry) if each_tuner else [entry]:
                _add(rows, each)
        for name, variant in self.settings.variants.items():
            entry = self.entry(_adapter_for(variant.model, taken), variant.params, label=name)
            entry, *more = self._under_each_tuner(entry) if each_tuner else [entry]
            if more:
                raise InputError(
                    f"The variant {name!r} is one row, so it cannot take several --tuners. "
                    f'Name its tuner, as in model = "{entry.base}+{entry.tuner.name}".'
                )
            _add(rows, replace(entry, label=name, variant=name))
        if not rows:
            raise InputError("--models is empty. Name at least one; `harness models` lists them.")
        for key in self.settings.params.keys() - {k for row in rows.values() for k in row.given_as}:
            if key not in rows:
                self._named(key.strip().lower())  # refuses a name that means nothing
        return list(rows.values())

    def entry(
        self,
        item: str | Model,
        params: Params | None = None,
        tuner: Tuner | None = None,
        label: str | None = None,
    ) -> Entry:
        """`params`, `tuner` and `label` override those of the name and the settings."""
        from harness.models.provenance import object_digest

        name, named = item.strip().lower() if isinstance(item, str) else item.name, Params()
        if isinstance(item, str):
            item, named_tuner, named = self._named(name)
            tuner = tuner or named_tuner
        names_tuner, models = bool(tuner or named or item.lineage.base), [item]
        if item.lineage.counterpart and self.study.table.task not in item.tasks:
            models.insert(0, item := self.registry.model(item.lineage.counterpart))
        keys = self._keys(models, [name.partition("+")[0], name, label or name])
        layers = [named, *(self.settings.params[key] for key in keys), params or {}]
        fixed, ranges = self._split(item, layers)
        if tuner is None:
            usual = self.tuner(item.tuner)
            tuner = self.tuner(USUAL_TUNER) if ranges and usual.search is None else usual
        starts, code = self._starts(item, fixed, ranges), ""
        parts: list[Model | Tuner] = [item, tuner, *starts.values()]
        for each in parts:
            code += object_digest(each) if (own := self.registry.digest(each)) is None else own
        try:
            json.dumps([fixed, [vars(each) for each in ranges.values()]])
        except TypeError:  # a function or another object, whose repr does not show what it does
            code += object_digest((fixed, ranges))
        ours, budget = self.registry.digest(item) == "", self._budget(item)
        return Entry(
            label=label or name,
            model=item,
            tuner=tuner,
            budget=budget,
            fixed=fixed,
            ranges=ranges,
            given_as=frozenset(keys),
            starts=starts,
            names_tuner=names_tuner,
            summary=self._summary(item, tuner, fixed),
            built_in=ours,
            code=code,
        )

    def _summary(self, model: Model, tuner: Tuner, fixed: Params) -> str:
        retuned = tuner.name != getattr(model.tuner, "name", model.tuner)
        if not retuned and "start" not in fixed:
            return model.summary
        summary = self.registry.models.get(model.lineage.base or "", model).summary
        start = fixed.get("start", model.lineage.start)
        if summary and model.lineage.start and isinstance(start, str) and start != "none":
            summary = Message(
                "{summary}; {tuner} searches its starting weights", summary=summary, tuner=start
            )
        if summary and retuned and tuner.search is not None:
            summary = Message("{summary}; tuned by {tuner}", summary=summary, tuner=tuner.name)
        return summary

    def tuner(self, item: Any) -> Tuner:
        if isinstance(item, str):
            name = item.strip().lower()
            return self.own_tuners.get(name) or self.registry.tuner(name)
        if any(item is known for known in self.registry.tuners.values()):
            return item
        if id(item) not in self._wrapped:
            tuner = tuner_from(item)
            reserved = RESERVED if isinstance(item, Tuner) else self.registry.tuners
            name = _free_name(tuner.name, {*self.own_tuners, *reserved})
            self._wrapped[id(item)] = self.own_tuners[name] = replace(tuner, name=name)
        return self._wrapped[id(item)]

    def retuned(self, entry: Entry, tuner: Tuner) -> Entry:
        """The same model and parameters under another tuner, named `model+tuner`."""
        is_named = self.registry.models.get(entry.model.name) is entry.model
        plain = is_named and entry.start in (None, "none") and entry.variant is None
        stem = entry.base if plain else entry.label
        label = f"{stem}+{tuner.name}"
        own = [self.settings.params[key] for key in self._keys([], [label])]
        fixed, ranges = self._split(entry.model, [{**entry.fixed, **entry.ranges}, *own])
        row = self.entry(entry.model, {**fixed, **ranges}, tuner, label)
        return replace(row, variant=entry.variant, given_as=row.given_as | entry.given_as)

    def _under_each_tuner(self, entry: Entry) -> list[Entry]:
        """A name that says its own tuner, as `svr+pso` and `pso-svr` do, stays as it is."""
        if self.tuners and (entry.model.space or entry.ranges) and not entry.names_tuner:
            return [self.retuned(entry, tuner) for tuner in self.tuners]
        return [entry]

    def _named(self, label: str) -> tuple[Model, Tuner | None, Params]:
        """The model, the tuner and the parameters that `MODEL+TUNER` or `TUNER-MODEL` says."""
        name, plus, after = label.partition("+")
        tuner, model = self.tuner(after) if plus else None, self.registry.find(name)
        if model is not None:
            return model, tuner, {}
        spelt = name.translate(str.maketrans("_–— ", "----"))
        for prefix in sorted({*self.own_tuners, *self.registry.tuners}, key=len, reverse=True):
            if spelt.startswith(start := f"{prefix.replace('_', '-')}-"):
                model = self.registry.model(spelt.removeprefix(start))
                if model.lineage.start is not None:
                    return model, tuner, {"start": prefix}
                if plus:
                    raise InputError(f"{label!r} names two tuners for one search. Keep one.")
                if not model.space:
                    raise InputError(f"{label!r} has nothing to search. Use {model.name!r}.")
                return model, self.tuner(prefix), {}
        return self.registry.model(name), tuner, {}

    def _keys(self, models: list[Model], labels: list[str]) -> list[str]:
        """The keys of `params` that name one of these models or labels. The last counts most."""
        spelt = {key: key.strip().lower() for key in self.settings.params}
        plain = {key: self.registry.find(name) for key, name in spelt.items() if "+" not in name}
        meant = {key: model.name if model else spelt[key] for key, model in plain.items()}
        keys = [
            k for model in models for k, name in meant.items() if model.name in (name, spelt[k])
        ]
        keys += [k for label in labels for k, name in spelt.items() if name == label.lower()]
        return list(dict.fromkeys(reversed(keys)))[::-1]

    def _split(self, model: Model, layers: list[Params]) -> tuple[Params, Space]:
        """Values apart from ranges. For a plugin, only a searched parameter's list is choices."""
        table, params = self.study.table, Params()
        for layer in layers:
            own = {model.tags.synonyms.get(name, name): value for name, value in layer.items()}
            if len(own) < len(layer):
                raise InputError(
                    f"A parameter of {model.name} is given twice, under two of its names: "
                    f"{', '.join(layer)}. Keep one."
                )
            params |= own
        usual = model.space_for(Shape(len(table.y), max(len(table.features), 1)))
        built_in, ranges = self.registry.digest(model) == "", {}
        for name, value in params.items():
            takes_list = name in model.tags.list_parameters or not (built_in or name in usual)
            listed = isinstance(value, list) and not takes_list
            try:
                if dimension := Choice(value) if listed else dimension_of(value, usual.get(name)):
                    ranges[name] = dimension
            except (TypeError, ValueError) as error:
                raise InputError(f"{model.name}.{name} cannot be {value!r}: {error}.") from None
        return {name: value for name, value in params.items() if name not in ranges}, ranges

    def _starts(self, model: Model, fixed: Params, ranges: Space) -> dict[str, Tuner]:
        if model.lineage.start is None:
            return {}
        choices = getattr(ranges.get("start"), "values", ())
        if "start" not in fixed and model.lineage.start not in self.registry.tuners:
            return {name: self.tuner(name) for name in choices}  # a plugin's own search
        if not isinstance(start := fixed.get("start", model.lineage.start), str):
            start = fixed["start"] = self.tuner(start).name
        return {name: self.tuner(name) for name in (start, *choices)}

    def _budget(self, model: Model) -> int:
        if self.settings.budget is not None:
            return self.settings.budget
        small = len(self.study.table.y) <= LARGE_BUDGET_ROWS
        return LARGE_BUDGET if model.tags.large_budget and small else BUDGET


def _add(rows: dict[str, Entry], entry: Entry) -> None:
    if rows.setdefault(entry.label, entry) is not entry:
        raise InputError(f"The model {entry.label!r} is asked for twice. Name each row once.")


def _adapter_for(item: Any, taken: set[str]) -> str | Model:
    """An estimator is named after its class, with a number if that name is taken."""
    if isinstance(item, str | Model):
        return item
    if isinstance(item, type) or not hasattr(item, "get_params"):
        raise InputError(
            f"{item!r} is not a model. Give a name, a harness.Model, or an instance of a "
            "scikit-learn estimator."
        )
    from sklearn.base import clone, is_classifier

    side = "classifier" if is_classifier(item) else "regressor"
    factory: dict[str, Any] = {side: partial(_configured, clone(item))}
    return Model(_free_name(type(item).__name__.lower(), taken), **factory, min_rows=2)


def _free_name(stem: str, taken: Container[str]) -> str:
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def _configured(estimator: Any, **params: Any) -> Any:
    from sklearn.base import clone

    return clone(estimator).set_params(**params)


def _derived(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4]) // 2
