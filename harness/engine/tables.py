"""Turns finished evaluations into the result tables."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.engine.evaluation import Evaluation
from harness.engine.job import FoldResult
from harness.models.track_record import record_of
from harness.protocol import metrics
from harness.protocol.folds import Fold
from harness.protocol.metrics import USUAL, Scored
from harness.protocol.study import Study, truth_of
from harness.protocol.window import Window
from harness.results import tables as rows
from harness.results.tables import SCHEMAS, frame_of

STATUS_ORDER = {"ok": 0, "failed": 1, "timeout": 1, "skipped": 2}


class Tables:
    """The tables of some evaluations on one study's folds."""

    def __init__(self, study: Study, evaluations: Sequence[Evaluation]) -> None:
        self.study, self.evaluations = study, evaluations
        self.table, self.folds, self.truth = study.table, study.plan.folds, study.truth
        self.scored = [each for each in evaluations if each.failure is None]
        self.tested = np.concatenate([fold.test for fold in self.folds])
        self.truths = [truth_of(self.table, [fold]) for fold in self.folds]

    def all(self) -> dict[str, pd.DataFrame]:
        optional = {
            "fitted": self.fitted(),
            "folds": frame_of(rows.FoldRow, self._folds()),
            "parameters": self.parameters(),
            "groups": frame_of(rows.GroupRow, self._groups()),
            "steps": frame_of(rows.StepRow, self._steps()),
            "selection": frame_of(rows.SelectionRow, self._selection()),
            "importance": frame_of(rows.ImportanceRow, self._importance()),
            "confusion": frame_of(rows.ConfusionRow, self._confusion()),
        }
        return {
            "leaderboard": self.leaderboard(),
            "predictions": self.predictions(),
            "trials": frame_of(rows.TrialRow, self._trials()),
        } | {name: frame for name, frame in optional.items() if len(frame)}

    def leaderboard(self) -> pd.DataFrame:
        """Best first. Where the metric is undefined, the task's usual one decides."""
        deciding = self.study.metric, USUAL[self.table.task]

        def place(row: rows.LeaderboardRow) -> tuple[float, ...]:
            losses = (np.nan_to_num(each.loss(row["metrics"][each.name])) for each in deciding)
            return STATUS_ORDER[row["status"]], *losses

        return frame_of(
            rows.LeaderboardRow, sorted(map(self._summary, self.evaluations), key=place)
        )

    def _summary(self, each: Evaluation) -> rows.LeaderboardRow:
        entry, failure = each.entry, each.failure
        results = [result for _, _, result in each.successes()]
        spent = sum(len(result.trials) for result in results)
        tuned = entry.tuned and bool(spent or failure)
        start = entry.starts.get(entry.start or "none") if entry.start != "none" else None
        tuner = start or (entry.tuner if tuned else None)
        searched = [name for result in results for name in result.searched]
        unscored = {metric.name: np.nan for metric in metrics.metrics_for(self.table.task)}
        own_family = (
            entry.model.lineage.family if entry.start == entry.model.lineage.start else None
        )
        row = rows.LeaderboardRow(
            model=entry.label,
            status=failure.status if failure else "ok",
            metrics=unscored if failure else self._scores(each),
            reason=failure.reason if failure else "",
            family=own_family or (tuner.family if tuner else "untuned"),
            base=entry.base,
            tuner=entry.tuner.name if tuned else "none",
            knew=self._knew(each),
            budget=entry.budget * tuned,
            evaluations=spent,
            seconds=sum(result.seconds for result in results),
            seeds=len(each.results),
            leaking=self.study.plan.leaking,
            start=entry.start,
            searched=", ".join(dict.fromkeys(["starting weights"] * bool(start) + searched)),
            approximate=any(result.approximate for result in results),
            complexity=entry.model.lineage.complexity,
            variant=entry.variant is not None,
            own=not entry.built_in or entry.label != entry.model.name,
            summary=entry.summary,
        )
        yearly = each.recipe.cv == "rolling" and self.table.season == 1 and not self.table.classes
        if entry.built_in and yearly:  # the record was measured on such tables
            row["record"] = record_of(entry.model.name, entry.base)
        if fit := self._fit(each):
            training = metrics.scores(fit[1]).items()
            row["training"] = {f"train_{k}": v for k, v in training if metrics.METRICS[k].on_fits}
        return row

    def predictions(self) -> pd.DataFrame:
        parts = [
            (each.entry.label, seed, at, result.predicted)
            for each in self.evaluations
            for seed, at, result in each.successes()
        ]
        if not parts:
            return frame_of(rows.PredictionRow, [])
        labels, seeds, folds, outputs = zip(*parts, strict=True)
        sizes, output = [len(each) for each in outputs], np.concatenate(outputs)
        tested = np.concatenate([self.folds[at].test for at in folds])
        frame = pd.DataFrame({"model": np.repeat(labels, sizes), "fold": np.repeat(folds, sizes)})
        frame = frame.assign(
            **self._whereabouts(tested),
            step=np.concatenate([self.folds[at].steps(self.table) for at in folds]),
            actual=self._named(self.table.y[tested]),
            predicted=self._called(output),
            seed=np.repeat(seeds, sizes),
        )
        for code, label in enumerate(self.table.classes):
            frame[f"p_{label}"] = output[:, code]
        if self.table.observation.max() + 1 < len(self.table.y):
            frame["observation"] = self.table.observation[tested]
        if self.study.recipe.cv == "rolling" and not self.table.classes:
            frame["scale"] = np.concatenate([self.truths[at].scale for at in folds])
        return frame

    def fitted(self) -> pd.DataFrame:
        """With one split, each model's values for the training rows."""
        frames = [
            pd.DataFrame({"model": each.entry.label, **self._whereabouts(fit[0])}).assign(
                actual=self._named(fit[1].actual), fitted=self._called(fit[1].output)
            )
            for each in self.scored
            if (fit := self._fit(each))
        ]
        return pd.concat(frames, ignore_index=True) if frames else frame_of(rows.FittedRow, [])

    def parameters(self) -> pd.DataFrame:
        """What each model searched or was given, and what it chose."""
        found = []
        for each in self.scored:
            last, final = each.results[0][len(self.folds) - 1], each.final or FoldResult()
            for name, value in last.params.items():
                saved = _as_text(final.params[name]) if name in final.params else ""
                found.append(
                    rows.ParameterRow(
                        model=each.entry.label,
                        parameter=name,
                        value=_as_text(value),
                        saved=saved,
                        searched=last.searched.get(name, ""),
                    )
                )
        return frame_of(rows.ParameterRow, found)

    def _trials(self) -> Iterator[rows.TrialRow]:
        taken = SCHEMAS["trials"].types
        for each in self.evaluations:
            for seed, at, result in each.successes():
                for trial, (point, loss, elapsed) in enumerate(result.trials):
                    yield rows.TrialRow(
                        model=each.entry.label,
                        fold=at,
                        trial=trial,
                        loss=loss,
                        seed=seed,
                        elapsed=elapsed,
                        parameters={f"param_{k}" if k in taken else k: v for k, v in point.items()},
                    )

    def _folds(self) -> Iterator[rows.FoldRow]:
        calendar, metric = self.study.dataset.calendar, self.study.metric
        for each in self.scored:
            for seed, at, result in each.successes():
                fold, origin = self.folds[at], self.folds[at].origin
                yield rows.FoldRow(
                    model=each.entry.label,
                    fold=at,
                    seed=seed,
                    origin=calendar.label(origin) if calendar and origin is not None else None,
                    train_rows=int((~np.isnan(self.table.y[fold.train])).sum()),
                    test_rows=len(fold.test),
                    loss=metric.loss(metric.score(self.truths[at].with_output(result.predicted))),
                    inner_loss=min((loss for _, loss, _ in result.trials), default=np.nan),
                    evaluations=len(result.trials),
                    seconds=result.seconds,
                    params=json.dumps(result.params, ensure_ascii=False, default=str),
                )

    def _groups(self) -> Iterator[rows.GroupRow]:
        members = pd.Series(self.tested).groupby(self.table.group[self.tested]).indices
        for each in self.scored if self.table.groups else ():
            outputs = self._outputs(each)
            for code, own in members.items():
                yield rows.GroupRow(
                    model=each.entry.label,
                    group=self.table.groups[code],
                    metrics=_mean_scores([output[own] for output in outputs]),
                    rows=len(np.unique(self.tested[own])),
                )

    def _steps(self) -> Iterator[rows.StepRow]:
        steps = np.concatenate([fold.steps(self.table) for fold in self.folds])
        for each in self.scored if self.study.plan.horizon > 1 else ():
            outputs = self._outputs(each)
            for step in np.unique(steps).tolist():
                scores = _mean_scores([output[steps == step] for output in outputs])
                yield rows.StepRow(model=each.entry.label, step=step, metrics=scores)

    def _selection(self) -> Iterator[rows.SelectionRow]:
        recipes = {each.entry.variant: each.recipe for each in self.evaluations}
        for variant, recipe in recipes.items():
            if not recipe.selection.grades:
                continue
            windows = [Window(self.table, recipe, fold) for fold in self.folds]
            grades = np.mean([window.grades for window in windows], axis=0)
            kept = Counter(at for window in windows for at in window.kept)
            for at in np.argsort(-grades, kind="stable"):
                name, share = self.table.features[at], kept[at] / len(windows)
                row = rows.SelectionRow(feature=name, grade=grades[at], kept=share)
                if self.study.variants:
                    row["variant"] = variant or ""
                if name not in recipe.without:
                    yield row

    def _importance(self) -> Iterator[rows.ImportanceRow]:
        for each in self.scored:
            results = [result for _, _, result in each.successes() if result.importance is not None]
            if results:
                sizes = [len(result.predicted) for result in results]
                mean = np.average(np.array([r.importance for r in results]), axis=0, weights=sizes)
                for name, value in zip(self.table.features, mean, strict=True):
                    if name not in each.recipe.without:
                        yield rows.ImportanceRow(
                            model=each.entry.label, feature=name, importance=value
                        )

    def _confusion(self) -> Iterator[rows.ConfusionRow]:
        """Each row counts once: its first test, at the first seed."""
        classes, first = self.table.classes, np.unique(self.tested, return_index=True)[1]
        for each in self.scored if classes else ():
            matrix = metrics.confusion(self._outputs(each)[0][first])
            for (actual, called), count in np.ndenumerate(matrix):
                yield rows.ConfusionRow(
                    model=each.entry.label,
                    actual=classes[actual],
                    predicted=classes[called],
                    count=int(count),
                )

    def _outputs(self, each: Evaluation) -> list[Scored]:
        return [self.truth.with_output(each.predicted(seed)) for seed in range(len(each.results))]

    def _scores(self, each: Evaluation) -> dict[str, float]:
        return _mean_scores(self._outputs(each))

    def _fit(self, each: Evaluation) -> tuple[np.ndarray, Scored] | None:
        """The training rows that have a fitted value, and those values."""
        if each.failure or (values := each.results[0][0].fitted) is None:
            return None
        train = self.folds[0].train
        valued = ~np.isnan(values.reshape(len(values), -1)).any(axis=1)
        train = train[~np.isnan(self.table.y[train])][valued]
        if not len(train):
            return None
        return train, truth_of(self.table, [Fold(train, train)]).with_output(values[valued])

    def _whereabouts(self, at: np.ndarray) -> dict[str, Any]:
        dataset = self.study.dataset
        names = {"group": dataset.group, "time": dataset.time}
        found = {role: name and dataset.frame[name].to_numpy()[at] for role, name in names.items()}
        return {"row": at, **found}

    def _named(self, targets: np.ndarray) -> np.ndarray:
        classes = self.table.classes
        return np.array(classes)[targets.astype(int)] if classes else targets

    def _called(self, output: np.ndarray) -> np.ndarray:
        return self._named(output.argmax(axis=1)) if self.table.classes else output

    def _knew(self, each: Evaluation) -> str:
        model, recipe = each.entry.model, each.recipe
        blind = model.drivers == "ignored" or len(recipe.without) == len(self.table.features)
        if recipe.cv != "rolling":
            return "targets" if blind else "features"
        forecast = model.drivers == "forecast" or recipe.drivers == "forecast"
        return "history" if blind else "forecast drivers" if forecast else "true drivers"


def _mean_scores(by_seed: Sequence[Scored]) -> dict[str, float]:
    scores = [metrics.scores(each) for each in by_seed]
    return {name: sum(each[name] for each in scores) / len(scores) for name in scores[0]}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
