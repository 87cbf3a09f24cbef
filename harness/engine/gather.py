"""Gathers evaluations into the result tables that docs/results.md describes."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.engine.job import Outcome
from harness.engine.runner import Evaluation
from harness.engine.study import Study
from harness.protocol import metrics
from harness.protocol.folds import Fold
from harness.protocol.window import Window

PREDICTIONS = ["model", "fold", "row", "group", "time", "step", "actual", "predicted", "seed"]
TRIALS = ["model", "fold", "trial", "loss", "seed", "elapsed"]
STATUS_ORDER = {"ok": 0, "failed": 1, "timeout": 1, "skipped": 2}


class Gatherer:
    """The tables for some evaluations on one study's folds."""

    def __init__(self, study: Study, evaluations: Sequence[Evaluation]) -> None:
        self.study, self.evaluations = study, evaluations
        self.table, self.folds = study.table, study.plan.folds
        self.scored = [each for each in evaluations if each.trouble is None]
        self.actual = np.concatenate([self.table.y[fold.test] for fold in self.folds])
        self.reference = np.concatenate([self._reference(fold) for fold in self.folds])
        self.step = np.concatenate([self._step(fold) for fold in self.folds])

    def tables(self) -> dict[str, pd.DataFrame]:
        optional = {
            "folds": self.fold_records(),
            "steps": self.step_records(),
            "selection": self.selection_records(),
            "importance": self.importance_records(),
            "confusion": self.confusion_records(),
            **self.detail_records(),
        }
        found = {name: pd.DataFrame(list(records)) for name, records in optional.items()}
        return {
            "leaderboard": self.leaderboard(),
            "predictions": self.predictions(),
            "trials": self.trials(),
        } | {name: frame for name, frame in found.items() if len(frame)}

    def leaderboard(self) -> pd.DataFrame:
        names = metrics.CLASSIFICATION if self.table.classes else metrics.REGRESSION
        rows: list[dict[str, Any]] = []
        for each in self.evaluations:
            entry, trouble = each.entry, each.trouble
            outcomes = [outcome for _, _, outcome in self._outcomes(each)]
            spent = sum(len(outcome.trials) for outcome in outcomes)
            tuned = entry.tuned and bool(spent or trouble)
            rows.append(
                {"model": entry.label, "status": trouble.status if trouble else "ok"}
                | (dict.fromkeys(names, np.nan) if trouble else self._scores(each))
                | {
                    "reason": trouble.reason if trouble else "",
                    "family": entry.model.family or (entry.tuner.family if tuned else "untuned"),
                    "base": entry.base,
                    "tuner": entry.tuner.name if tuned else "none",
                    "knew": self._knew(each),
                    "budget": entry.budget * tuned,
                    "evaluations": spent,
                    "seconds": sum(outcome.seconds for outcome in outcomes),
                    "seeds": len(each.seeds),
                    "leaking": self.study.plan.leaking,
                }
            )
        sign = -1 if self.table.classes else 1
        rows.sort(key=lambda r: (STATUS_ORDER[r["status"]], np.nan_to_num(sign * r[names[0]])))
        return pd.DataFrame(rows)

    def predictions(self) -> pd.DataFrame:
        parts = [
            (each.entry.label, seed, at, outcome.predicted)
            for each in self.evaluations
            for seed, at, outcome in self._outcomes(each)
        ]
        if not parts:
            return pd.DataFrame(columns=PREDICTIONS)
        labels, seeds, folds, outputs = zip(*parts, strict=True)
        sizes, output = [len(each) for each in outputs], np.concatenate(outputs)
        rows = np.concatenate([self.folds[at].test for at in folds])
        dataset, actual = self.study.dataset, self.table.y[rows]
        frame = pd.DataFrame({"model": np.repeat(labels, sizes), "fold": np.repeat(folds, sizes)})
        frame["row"] = rows
        for role, name in (("group", dataset.group), ("time", dataset.time)):
            frame[role] = dataset.frame[name].to_numpy()[rows] if name else None
        frame["step"] = np.concatenate([self._step(self.folds[at]) for at in folds])
        classes = np.array(self.table.classes)
        frame["actual"] = classes[actual.astype(int)] if classes.size else actual
        frame["predicted"] = classes[output.argmax(axis=1)] if classes.size else output
        frame["seed"] = np.repeat(seeds, sizes)
        for code, label in enumerate(self.table.classes):
            frame[f"p_{label}"] = output[:, code]
        return frame

    def trials(self) -> pd.DataFrame:
        records = [
            dict(zip(TRIALS, (each.entry.label, at, trial, loss, seed, elapsed), strict=True))
            | {f"param_{name}" if name in TRIALS else name: value for name, value in point.items()}
            for each in self.evaluations
            for seed, at, outcome in self._outcomes(each)
            for trial, (point, loss, elapsed) in enumerate(outcome.trials)
        ]
        return pd.DataFrame(records) if records else pd.DataFrame(columns=TRIALS)

    def fold_records(self) -> Iterator[dict[str, Any]]:
        calendar = self.study.dataset.calendar
        for each in self.scored:
            for seed, at, outcome in self._outcomes(each):
                fold, origin = self.folds[at], self.folds[at].origin
                yield {
                    "model": each.entry.label,
                    "fold": at,
                    "seed": seed,
                    "origin": calendar.label(origin) if calendar and origin is not None else None,
                    "train_rows": int((~np.isnan(self.table.y[fold.train])).sum()),
                    "test_rows": len(fold.test),
                    "loss": metrics.losses(self.table.y[fold.test], outcome.predicted).mean(),
                    "inner_loss": min((loss for _, loss, _ in outcome.trials), default=np.nan),
                    "evaluations": len(outcome.trials),
                    "seconds": outcome.seconds,
                    "params": json.dumps(outcome.params, ensure_ascii=False, default=str),
                }

    def step_records(self) -> Iterator[dict[str, Any]]:
        for each in self.scored if self.study.plan.horizon > 1 else ():
            for step in np.unique(self.step).tolist():
                scores = self._scores(each, self.step == step)
                yield {"model": each.entry.label, "step": step} | scores

    def selection_records(self) -> Iterator[dict[str, Any]]:
        recipe = self.study.recipe
        if not recipe.select or recipe.select.startswith("pca"):
            return
        grades, kept = np.zeros((2, len(self.table.features)))
        for fold in self.folds:
            window = Window(self.table, recipe, fold)
            grades += window.grades
            kept[window.kept] += 1
        for at in np.argsort(-grades, kind="stable"):
            grade, share = grades[at] / len(self.folds), kept[at] / len(self.folds)
            yield {"feature": self.table.features[at], "grade": grade, "kept": share}

    def importance_records(self) -> Iterator[dict[str, Any]]:
        for each in self.scored:
            found = [
                (outcome.importance, len(outcome.predicted))
                for _, _, outcome in self._outcomes(each)
                if outcome.importance is not None
            ]
            if found:
                values, weights = zip(*found, strict=True)
                mean = np.average(values, axis=0, weights=weights)
                for feature, value in zip(self.table.features, mean, strict=True):
                    yield {"model": each.entry.label, "feature": feature, "importance": value}

    def confusion_records(self) -> Iterator[dict[str, Any]]:
        """For the first seed."""
        classes = self.table.classes
        for each in self.scored if classes else ():
            predicted = self._pooled(each.seeds[0]).argmax(axis=1)
            matrix = metrics.confusion(self.actual, predicted, len(classes))
            for (actual, called), count in np.ndenumerate(matrix):
                cell = {"actual": classes[actual], "predicted": classes[called], "count": count}
                yield {"model": each.entry.label} | cell

    def detail_records(self) -> dict[str, list[dict[str, Any]]]:
        """What models explained about themselves, fold by fold, for the first seed."""
        details: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for each in (each for each in self.scored if not each.entry.model.explains):
            for at, outcome in sorted(each.seeds[0].items()):
                for name, records in outcome.details.items():
                    details[name] += [{"model": each.entry.label, "fold": at} | r for r in records]
        return details

    def _outcomes(self, each: Evaluation) -> Iterator[tuple[int, int, Outcome]]:
        """Seed, fold and outcome. A failed model has none: which folds it finished is chance."""
        if each.trouble is None or each.trouble.status == "skipped":
            for seed, outcomes in enumerate(each.seeds):
                finished = (at for at in range(len(self.folds)) if at in outcomes)
                yield from (
                    (seed, at, outcomes[at]) for at in finished if outcomes[at].status == "ok"
                )

    def _pooled(self, outcomes: dict[int, Outcome]) -> np.ndarray:
        return np.concatenate([outcomes[at].predicted for at in range(len(self.folds))])

    def _scores(self, each: Evaluation, rows: Any = slice(None)) -> dict[str, float]:
        actual, reference = self.actual[rows], self.reference[rows]
        by_seed = [
            metrics.classification_scores(actual, output)
            if self.table.classes
            else metrics.regression_scores(actual, output, reference)
            for output in (self._pooled(outcomes)[rows] for outcomes in each.seeds)
        ]
        return {name: float(np.mean([each[name] for each in by_seed])) for name in by_seed[0]}

    def _reference(self, fold: Fold) -> np.ndarray:
        """What skill is measured against: the last observed level, or the training mean."""
        table, group = self.table, self.table.group[fold.test]
        if fold.origin is None:
            return np.full(len(fold.test), np.nanmean(table.y[fold.train]))
        return table.at(table.y, group, table.last_observed(fold.train)[group])

    def _step(self, fold: Fold) -> np.ndarray:
        if fold.origin is None:
            return np.ones(len(fold.test), int)
        return self.table.periods[fold.test] - fold.origin

    def _knew(self, each: Evaluation) -> str:
        model, recipe = each.entry.model, self.study.recipe
        blind = model.drivers == "ignored" or not self.table.features
        if recipe.cv != "rolling":
            return "targets" if blind else "features"
        forecast = model.drivers == "forecast" or recipe.drivers == "forecast"
        return "history" if blind else "forecast drivers" if forecast else "true drivers"


def explanations(evaluations: Sequence[Evaluation]) -> dict[str, pd.DataFrame]:
    """What models explained when fitted on all rows; for a graph, also each arc's stability."""
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for each in evaluations:
        label, final = {"model": each.entry.label}, each.final or Outcome()
        for name, records in final.details.items():
            if name != "arcs":
                tables[name] += [label | record for record in records]
        folds = [outcome for outcomes in each.seeds for outcome in outcomes.values()]
        counts = Counter(arc for outcome in folds for arc in _arcs(outcome))
        for arc in sorted({*counts, *_arcs(final)}, key=lambda arc: (-counts[arc], arc)):
            stability = {"stability": counts[arc] / len(folds), "final": arc in _arcs(final)}
            tables["arcs"].append(label | {"parent": arc[0], "child": arc[1]} | stability)
    return {name: pd.DataFrame(records) for name, records in tables.items() if records}


def _arcs(outcome: Outcome) -> list[tuple[str, str]]:
    return [(arc["parent"], arc["child"]) for arc in outcome.details.get("arcs", [])]
