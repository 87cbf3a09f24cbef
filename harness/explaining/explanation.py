"""The tables and findings that explain one saved model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.explaining.derivation import formulas_of
from harness.explaining.formula import Formula
from harness.explaining.polynomial import Polynomial, polynomials_of
from harness.explaining.response import TableResponse, evenly, response_of
from harness.explaining.shapley import Shapley, shapley_values
from harness.numerics import column_medians, correlations
from harness.protocol.folds import Fold
from harness.protocol.window import Window
from harness.results import tables as rows
from harness.results.run import ExplanationRecord
from harness.results.tables import frame_of
from harness.saved.domain import Column, columns_of
from harness.saved.fitted import FittedModel

GRID, SERIES_GRID = 20, 10  # values of a feature at which its partial dependence is found
INFLATED = 5  # a variance inflation factor above this makes a feature's share unreliable
LIMITS = "(limits)"  # stands among the features, for what the target's bounds took off or added


class Explanation:
    def __init__(self, model: FittedModel) -> None:
        self.model, self.label, self.table = model, model.choices.entry.label, model.table
        self.response = response_of(model)
        self.groups = self.table.group[self.response.rows]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "influence": frame_of(rows.InfluenceRow, self._influence()),
            "shap": self._shap,
            "dependence": frame_of(rows.DependenceRow, self._dependence()),
            "correlations": frame_of(rows.CorrelationRow, self._correlations()),
        }

    def findings(self) -> ExplanationRecord:
        response, table, shapley = self.response, self.table, self._shapley
        numeric = [at for at, column in enumerate(response.columns) if column.labels is None]
        inflation = variance_inflation(response.values[:, numeric])
        if self.formulas and not isinstance(response, TableResponse):  # its formula links levels
            levels = table.X[self.model.window.observed][:, self.model.used]
            inflation = np.fmax(inflation, variance_inflation(levels))
        return ExplanationRecord(
            explains=response.form,
            forms={column.name: column.form for column in response.columns},
            next_period=not isinstance(response, TableResponse),
            positive=table.classes[table.positive] if len(table.classes) == 2 else None,
            exact=shapley.exact,
            rows=len(response.rows),
            explained=len(shapley.explained),
            background=len(shapley.background),
            limited=int((self._shap["feature"] == LIMITS).sum()),
            related=[response.columns[at].name for at in np.array(numeric)[inflation > INFLATED]],
            formula=None,
        )

    @cached_property
    def formulas(self) -> list[Formula]:
        return formulas_of(self.response, self._polynomials)

    def coefficients(self) -> pd.DataFrame:
        found = []
        for formula in self.formulas:
            for each in formula.coefficients:
                value = float(formula.constants[each.symbol])
                row = rows.CoefficientRow(
                    model=self.label, term=each.term, coefficient=value, form=formula.form
                )
                if self.table.groups and not isinstance(self.response, TableResponse):
                    row["group"] = formula.starts[0].group
                if each.label is not None:
                    row["of_class"] = each.label
                found.append(row)
        return frame_of(rows.CoefficientRow, found)

    @cached_property
    def _polynomials(self) -> list[Polynomial] | None:
        return polynomials_of(self.response) if isinstance(self.response, TableResponse) else None

    @cached_property
    def _shapley(self) -> Shapley:
        return shapley_values(self.response, self._polynomials)

    @cached_property
    def _unused(self) -> list[Column]:
        """The features that the model was offered, and does not use."""
        window = self.model.window
        return columns_of(window, np.setdiff1d(np.flatnonzero(window.offered), self.model.used))

    @cached_property
    def _shap(self) -> pd.DataFrame:
        """With more than two classes, each row's own predicted class is explained."""
        response, shapley, table = self.response, self._shapley, self.table
        at, each = shapley.explained, np.arange(len(shapley.explained))
        outputs = response(response.values[at], self.groups[at], limited=True)
        output = outputs.argmax(axis=1)
        if len(table.classes) == 2:
            output[:] = table.positive
        values, base = shapley.values[each, :, output], shapley.base[each, output]
        predicted, columns, cells = outputs[each, output], response.columns, response.values[at]
        cut = predicted - response(cells, self.groups[at])[each, output]
        if not columns:  # every feature has a share of 0
            columns, cells = self._unused, response.window.features()[:, response.window.offered]
            cells = cells[np.isin(response.window.rows, response.rows)][at]
            values = np.zeros(cells.shape)
        common: dict[str, Any] = {"model": self.label, "row": response.rows[at]}
        about = {
            "base": base,
            "predicted": predicted,
            "background": np.isin(at, shapley.background),
        }
        if table.classes:
            about["of_class"] = np.array(table.classes)[output]
        parts = []
        for column, own, shap in zip(columns, cells.T, values.T, strict=True):
            value, label = _written(column, own)
            own = {"feature": column.name, "value": value, "shap": shap, **about, "label": label}
            parts.append(pd.DataFrame(common | own))
        if cut.any():
            own = {"feature": LIMITS, "value": np.nan, "shap": cut, **about, "label": None}
            parts.append(pd.DataFrame(common | own)[cut != 0])
        if not parts:
            return frame_of(rows.ShapRow, [])
        return pd.concat(parts).sort_values("row", kind="stable", ignore_index=True)

    def _influence(self) -> Iterator[rows.InfluenceRow]:
        table, window = self.table, self.model.window
        shap = self._shap[self._shap["feature"] != LIMITS]
        means = shap["shap"].abs().groupby(shap["feature"]).mean()
        whole = Fold(window.train, window.train[:0], window.origin)
        grades = Window(table, replace(window.recipe, select=None), whole).grades
        levels, changes = self._numbers
        facts = pd.DataFrame(
            {"grade": grades if len(table.classes) <= 2 else np.nan}, table.features
        )
        for suffix, frame in {"": levels, "_of_changes": changes}.items():
            if frame is not None:
                features = frame.drop(columns=table.target, errors="ignore")
                inflation = variance_inflation(features.to_numpy())
                facts[f"vif{suffix}"] = pd.Series(inflation, features.columns)
        facts["correlation"] = np.nan
        if table.target in levels:
            found = correlations(levels.to_numpy(), levels[table.target].to_numpy())
            facts["correlation"] = pd.Series(found, levels.columns).where(levels.nunique() > 1)
        names = [column.name for column in (*self.response.columns, *self._unused)]
        facts, means = facts.reindex(names), means.reindex(names, fill_value=0.0)
        for name in means.sort_values(ascending=False, kind="stable").index:
            row = rows.InfluenceRow(
                model=self.label,
                feature=name,
                mean_shap=means[name],
                share=means[name] / (means.sum() or 1),
                correlation=facts.at[name, "correlation"],
                grade=facts.at[name, "grade"],
                vif=facts.at[name, "vif"],
            )
            if changes is not None:
                row["vif_of_changes"] = facts.at[name, "vif_of_changes"]
            yield row

    @cached_property
    def _numbers(self) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The numeric features and the target: as they are and, in the growth form, as changes."""
        table, window = self.table, self.model.window
        numeric = np.flatnonzero(table.numeric & window.offered)

        def frame(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
            found = pd.DataFrame(X[:, numeric], columns=[table.features[at] for at in numeric])
            if len(table.classes) <= 2:
                found[table.target] = (y == table.positive) * 1.0 if table.classes else y
            return found

        levels = frame(table.X[window.observed], table.y[window.observed])
        growth = window.recipe.form == "growth"
        return levels, frame(window.features(), window.targets()) if growth else None

    def _correlations(self) -> Iterator[rows.CorrelationRow]:
        levels, changes = (
            None if each is None else each.corr().to_numpy() for each in self._numbers
        )
        names = list(self._numbers[0])
        assert levels is not None
        for (a, b), correlation in np.ndenumerate(levels):
            row = rows.CorrelationRow(a=names[a], b=names[b], correlation=correlation)
            if changes is not None:
                row["correlation_of_changes"] = changes[a, b]
            yield row

    def _dependence(self) -> Iterator[rows.DependenceRow]:
        """The mean prediction, when every row is given one value of a feature."""
        response, table = self.response, self.table
        points = GRID if isinstance(response, TableResponse) else SERIES_GRID
        affordable = response.budget // (3 * points * max(len(response.columns), 1))
        sample = evenly(table.y[response.rows], max(affordable, 3))
        outputs: Sequence[int] = range(len(table.classes) or 1)
        for at, column in enumerate(response.columns):
            if not len(grid := _grid(column, response.values[:, at], points)):
                continue
            values = np.tile(response.values[sample], (len(grid), 1))
            values[:, at] = np.repeat(grid, len(sample))
            found = response(values, np.tile(self.groups[sample], len(grid)), limited=True)
            means = found.reshape(len(grid), len(sample), -1).mean(axis=1)
            for output in [table.positive] if len(outputs) == 2 else outputs:
                for value, label, mean in zip(
                    *_written(column, grid), means[:, output], strict=True
                ):
                    row = rows.DependenceRow(
                        model=self.label,
                        feature=column.name,
                        value=value,
                        predicted=mean,
                        label=label,
                    )
                    if table.classes:
                        row["of_class"] = table.classes[output]
                    yield row


def _written(column: Column, values: np.ndarray) -> tuple[Any, list[str | None]]:
    """Cells as the table has them, and the labels alone."""
    if column.labels is None:
        return values, [None] * len(values)
    labels = [None if np.isnan(code) else column.labels[int(code)] for code in values]
    return labels, labels


def _grid(column: Column, values: np.ndarray, points: int) -> np.ndarray:
    """The commonest labels; or numbers from the 5th percentile to the 95th."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if column.labels is not None or len(distinct) <= points:
        return np.sort(distinct[np.argsort(-counts, kind="stable")[:points]])
    low, high = np.nanquantile(values, [0.05, 0.95])
    return np.linspace(low, high, points) if high > low else distinct[evenly(distinct, points)]


def variance_inflation(X: np.ndarray) -> np.ndarray:
    """1 / (1 − R²) of each column on the others: infinite if they fix it, and NaN for a constant.

    Rows with a gap are left out, unless that leaves too few. Then gaps count as the median.

    >>> X = np.array([[1, 2, 1, 7], [2, 4, -1, 7], [3, 6, -1, 7], [4, 8, 1, 7.0]])
    >>> variance_inflation(X).round(6).tolist()
    [inf, inf, 1.0, nan]
    """
    complete = ~np.isnan(X).any(axis=1)
    enough = complete.sum() >= max(X.shape[1] + 2, len(X) / 4)
    X = X[complete] if enough else np.where(np.isnan(X), column_medians(X), X)
    varies, found = X.std(axis=0) > 1e-9 * np.abs(X.mean(axis=0)), np.full(X.shape[1], np.nan)
    scaled = (X - X.mean(axis=0))[:, varies] / X.std(axis=0)[varies]
    strengths, axes = np.linalg.eigh(scaled.T @ scaled / len(X))
    found[varies] = (axes**2 / np.maximum(strengths, 1e-15)).sum(axis=1)
    return np.where(found > 1e11, np.inf, found)
