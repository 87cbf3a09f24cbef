"""From a fitted model to its whole formula: from the table's inputs to what `predict` gives."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from harness.engine.learners import SeriesLearner
from harness.errors import InputError, NotApplicable
from harness.explaining.formula import Coefficient, Formula, Input, Start
from harness.explaining.polynomial import Factor, Polynomial
from harness.explaining.response import Response, TableResponse
from harness.models.equation import Equation
from harness.numerics import column_means

LINE_TERMS = 100  # a spreadsheet limits the length of a cell's formula
LATER_PERIODS, LATER_ROWS = 30, 1000  # how many are laid out: for a series, and for all together
CHECKED_ROWS, CHECKED_PERIODS = 30, 3


def formulas_of(response: Response, polynomials: list[Polynomial] | None) -> list[Formula]:
    """One formula, or one for each group of a series model. Each has been checked against the
    model's predictions. The list is empty if the model has no formula."""
    if isinstance(response, TableResponse):
        candidates = _TableFormulas(response, polynomials).candidates()
        return next(([each] for each in candidates if _agrees(each, response)), [])
    formulas = list(_series_formulas(response))
    return [formula for formula in formulas if _agrees(formula, response)]


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) else f"[{name}]"


def _symbol(response: Response, formula: Formula, feature: int) -> str:
    """Make one of the table's features an input. Its example is the mean, or the usual label."""
    table, symbol = response.table, f"in_{feature}"
    name, labels = table.features[feature], table.categories[feature]
    cells = table.X[response.window.observed, feature]
    example: Any = float(column_means(cells[:, None])[0])
    if labels:
        example = labels[np.bincount(cells[~np.isnan(cells)].astype(int), minlength=1).argmax()]
    formula.inputs[symbol] = Input(name, response.model.dataset.units.get(name), labels, example)
    formula.names[symbol] = _quoted(name)
    return symbol


def _add_equation(formula: Formula, equation: Equation, columns: Mapping[int, str]) -> str:
    """`columns` are our symbols for those of X. Returns the symbol of the equation's result."""
    for symbol, line in equation.lines.items():
        formula.lines[symbol] = re.sub(r"\bx(\d+)\b", lambda found: columns[int(found[1])], line)
    for symbol, value in equation.coefficients.items():
        formula.constants[symbol], term = float(value), symbol
        if found := re.fullmatch(r"b(\d+)", symbol):
            term = formula.inputs[columns[int(found[1])].replace("d_", "in_")].name
            if any(f"{symbol} * log(x{found[1]})" in line for line in equation.lines.values()):
                term = f"log({term})"
        formula.coefficients.append(Coefficient(symbol, term))
    if equation.gives_log and formula.form == "level":
        formula.form = "log"
    for symbol, name in formula.names.items():  # a feature may be called `a`, as a coefficient is
        if name in (*equation.lines, *equation.coefficients, "k"):
            formula.names[symbol] = f"[{name}]"
    formula.symbolic = True
    return list(equation.lines)[-1]


def _add_limits(formula: Formula, response: Response, symbol: str) -> None:
    formula.names[symbol], (low, high) = _quoted(response.table.target), response.window.bounds
    line = f"max({symbol}, {low:.15g})" if np.isfinite(low) else symbol
    formula.lines["out_y"] = f"min({line}, {high:.15g})" if np.isfinite(high) else line
    formula.names["out_y"], formula.outputs["predicted"] = "predicted", "out_y"


def _start(response: Response, group: int, last: int, values: Mapping[str, Any]) -> Start:
    table, calendar = response.table, response.model.dataset.calendar
    assert calendar is not None
    later = min(LATER_PERIODS, max(LATER_ROWS // max(len(table.groups), 1), 5))
    periods = [calendar.label(period) for period in range(last, last + later + 1)]
    return Start(table.groups[group] if table.groups else None, periods, values)


def _series_formulas(response: Response) -> Iterator[Formula]:
    learner = response.model.learner
    assert isinstance(learner, SeriesLearner)
    for group in np.unique(response.table.group[response.window.observed]).tolist():
        with suppress(NotApplicable):
            estimator, formula = learner.estimator(response.model.fitted, group), Formula()
            if not hasattr(estimator, "equation"):
                return
            equation, history = estimator.equation(), learner.history(group)
            text = " ".join(equation.lines.values())
            used = [at for at in range(len(learner.columns)) if re.search(rf"\bx{at}\b", text)]
            columns = {at: _symbol(response, formula, learner.columns[at]) for at in used}
            if re.search(r"\bk\b", text):
                formula.lines["k"] = "previous(k) + 1"
            _add_limits(formula, response, _add_equation(formula, equation, columns))
            values = {symbol: history.X[-1, at] for at, symbol in columns.items()}
            values |= {"k": len(history.y), **equation.last}
            formula.starts = [_start(response, group, history.periods[-1], values)]
            yield formula


class _TableFormulas:
    def __init__(self, response: TableResponse, polynomials: list[Polynomial] | None) -> None:
        self.response, self.polynomials, self.table = response, polynomials, response.table
        self.target = _quoted(self.table.target)
        self.learnt = "y_" if response.form == "level" else "code" if self.table.classes else "d_y"

    def candidates(self) -> Iterator[Formula]:
        """Libraries differ in how they turn log-odds into probabilities, so both ways are tried."""
        estimator: Any = self.response.model.fitted.estimators.get(0)
        adapter = self.response.model.model
        if hasattr(estimator, "equation") and (adapter.raw or adapter.series):
            self._begin()
            result = _add_equation(
                self.formula, estimator.equation(), dict(enumerate(self.symbols))
            )
            self.formula.lines[self.learnt] = result
            yield self._finish_target()
        elif self.polynomials and not self.table.classes:
            self._begin()
            self._add_polynomial(self.learnt, self.polynomials[0])
            yield self._finish_target()
        elif self.polynomials:
            for weight in ("exp({score} - max({scores}))", "1 / (1 + exp(-max({score}, -700)))"):
                self._begin()
                self._add_classes(self.polynomials, weight)
                yield self._finish()

    def _begin(self) -> None:
        """The inputs, and the lines that turn them into the model's columns."""
        response, formula = self.response, Formula(form=self.response.form)
        self.formula, self.symbols = formula, []
        for feature, column in zip(response.model.used, response.columns, strict=False):
            symbol = given = _symbol(response, formula, feature)
            if column.form != "level":
                symbol, logged = f"d_{feature}", column.form == "growth"
                line = "log({0} / previous({0}))" if logged else "{0} - previous({0})"
                formula.lines[symbol] = line.format(given)
                formula.names[symbol] = f"{column.form}({formula.names[given]})"
            self.symbols.append(symbol)
        formula.names["d_y"] = f"{response.form}({self.target})"
        for lag in range(1, response.lags + 1):
            formula.lines[f"lag_{lag}"] = (
                f"previous({f'lag_{lag - 1}' if lag > 1 else self.learnt})"
            )
            formula.names[f"lag_{lag}"] = f"{formula.names.get(self.learnt, self.target)}[t-{lag}]"
            self.symbols.append(f"lag_{lag}")
        if response.seasonal:
            self.symbols.append("season")
            if response.model.over_time:
                formula.lines["season"] = f"mod(previous(season) + 1, {self.table.season})"
            else:
                formula.inputs["season"] = Input("season", None, None, 0.0)

    def _add_polynomial(self, symbol: str, polynomial: Polynomial, label: Any = None) -> None:
        formula, terms = self.formula, []
        for factors, value in polynomial.items():
            formula.constants[own := f"c_{len(formula.coefficients)}"] = value
            formula.coefficients.append(Coefficient(own, self._term(factors), label))
            terms.append(" * ".join([own, *self._factors(factors)]))
        while len(terms) > LINE_TERMS:
            formula.lines[part := f"part{len(formula.lines)}"] = " + ".join(terms[:LINE_TERMS])
            terms = [part, *terms[LINE_TERMS:]]
        formula.lines[symbol] = " + ".join(terms)

    def _term(self, factors: Sequence[Factor]) -> str:
        """Such as `intercept`, `ash`, `ash^2` or `ash*mine=west`."""
        names = []
        for at, code in dict.fromkeys(factors):
            column, power = self.response.columns[at], factors.count((at, code))
            if code is not None and column.labels:
                names.append(f"{column.name}={column.labels[code]}")
            else:
                names.append(f"{column.name}^{power}" if power > 1 else column.name)
        return "*".join(names) or "intercept"

    def _factors(self, factors: Sequence[Factor]) -> Iterator[str]:
        for at, code in dict.fromkeys(factors):
            symbol, labels = self.symbols[at], self.response.columns[at].labels
            if code is None:
                power = factors.count((at, code))
                yield f"{symbol} ** {power}" if power > 1 else symbol
            elif symbol.startswith("in_") and labels:
                self.formula.constants[label := f"label_{at}_{code}"] = labels[code]
                yield f"({symbol} == {label})"
            else:
                yield f"({symbol} == {code})"

    def _add_classes(self, polynomials: list[Polynomial], weight: str) -> None:
        formula, codes = self.formula, self.response.learner.present.tolist()
        lines, labels = formula.lines, self.table.classes
        formula.form = "log-odds"
        if len(polynomials) == 1:
            self._add_polynomial("log_odds", polynomials[0], labels[codes[1]])
            lines[f"p_{codes[1]}"] = "1 / (1 + exp(-max(log_odds, -700)))"
            lines[f"p_{codes[0]}"] = f"1 - p_{codes[1]}"
        else:
            scores = ", ".join(f"score_{code}" for code in codes)
            for code, polynomial in zip(codes, polynomials, strict=True):
                self._add_polynomial(f"score_{code}", polynomial, labels[code])
            for code in codes:
                lines[f"weight_{code}"] = weight.format(score=f"score_{code}", scores=scores)
            for code in codes:
                lines[f"p_{code}"] = f"weight_{code} / ({' + '.join(f'weight_{c}' for c in codes)})"
        lines["best"] = f"max({', '.join(f'p_{code}' for code in codes)})"
        lines["code"] = f"max({', '.join(f'{code} * (p_{code} == best)' for code in codes)})"
        choices = ", ".join(f"class_{code}" for code in range(len(labels)))
        formula.lines["out_y"] = f"choose(code + 1, {choices})"
        formula.unwritten = () if self.response.lags else ("best", "code", "out_y")
        formula.names["out_y"], formula.outputs["predicted"] = "predicted", "out_y"
        for code, label in enumerate(labels):
            formula.constants[f"class_{code}"] = label
            for kind in ("score", "weight", "p"):
                formula.names[f"{kind}_{code}"] = f"{kind}({label})"
        formula.outputs |= {f"p_{labels[code]}": f"p_{code}" for code in codes}

    def _finish_target(self) -> Formula:
        steps = {"growth": "previous(y_) * exp(d_y)", "difference": "previous(y_) + d_y"}
        if self.response.form in steps:
            self.formula.lines["y_"] = steps[self.response.form]
        _add_limits(self.formula, self.response, "y_")
        return self._finish()

    def _finish(self) -> Formula:
        """Over time, add where each group stands in its last period."""
        response, table, changes = self.response, self.table, self.response.window.y_changes
        if not response.model.over_time:
            return self.formula
        for group, last in enumerate(table.last_observed(response.window.train).tolist()):
            if last < 0:
                continue
            levels = table.at(table.y, group, last - np.arange(response.lags + 2))
            learnt = changes.between(levels[1:], levels[:-1])
            values: dict[str, Any] = {f"lag_{lag}": own for lag, own in enumerate(learnt)}
            values |= {"y_": levels[0], self.learnt: learnt[0], "season": last % table.season}
            cells = table.at(table.X, group, np.array([last]))[0]
            for at in response.model.used:
                labels, cell = table.categories[at], cells[at]
                values[f"in_{at}"] = labels[int(cell)] if labels and cell >= 0 else cell
            self.formula.starts.append(_start(response, group, last, values))
        return self.formula


def _agrees(formula: Formula, response: Response) -> bool:
    """Whether the formula gives the model's predictions, on rows made up for the purpose."""
    model, computed, rows = response.model, [], list[dict[Any, Any]]()
    starts: Sequence[Start | None] = formula.starts or (None,)
    for start in starts:
        probes = _probes(formula, response, start)
        computed += list(formula.compute(probes, start))
        for step, probe in enumerate(probes, 1):
            rows.append({formula.inputs[symbol].name: cell for symbol, cell in probe.items()})
            if start:
                rows[-1] |= {
                    model.dataset.time: start.periods[step],
                    model.dataset.group: start.group,
                }
            elif "season" in probe and model.dataset.calendar:
                rows[-1][model.dataset.time] = model.dataset.calendar.label(int(probe["season"]))
    frame = pd.DataFrame(rows)
    absent = [name for name in response.table.features if name not in frame]
    try:
        expected = model.predict(model.paths(frame.assign(**dict.fromkeys(absent, np.nan))))
    except InputError:  # it declines this group
        return False
    if classes := response.table.classes:
        symbols = [formula.outputs.get(f"p_{label}", "") for label in classes]
    else:
        symbols, expected = ["out_y"], expected[:, None]
    found = np.array([[values.get(symbol, 0) for symbol in symbols] for values in computed], float)
    # A start with a gap has no value until the user fills it in.
    gaps = [pd.isna(list(start.values.values())).any() for start in formula.starts] or [False]
    known = ~np.repeat(gaps, len(found) // len(gaps))
    return np.allclose(found[known], expected[known], rtol=1e-6, atol=1e-6 * abs(expected).mean())


def _probes(formula: Formula, response: Response, start: Start | None) -> list[dict[str, Any]]:
    """Over time, the last values grow a little. Otherwise, they are training rows without gaps."""
    usual = {symbol: each.example for symbol, each in formula.inputs.items()}
    if start:
        last = usual | {k: v for k, v in start.values.items() if k in usual and not pd.isna(v)}
        return [
            {
                symbol: cell if isinstance(cell, str) else cell * (1 + 0.01 * step / place)
                for place, (symbol, cell) in enumerate(last.items(), 1)
            }
            for step in range(1, CHECKED_PERIODS + 1)
        ]
    frame = response.model.dataset.frame
    symbols = {each.name: symbol for symbol, each in formula.inputs.items() if symbol != "season"}
    rows = frame[list(symbols)].rename(columns=symbols).iloc[:: len(frame) // CHECKED_ROWS + 1]
    return [usual | row for row in rows.fillna(usual).to_dict("records")] or [usual]
