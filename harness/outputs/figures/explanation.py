"""What `harness explain` found: Shapley values, partial dependence and correlations."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from harness.messages import Message, paragraph
from harness.outputs import facts
from harness.outputs.explanations import subject
from harness.outputs.figures.chart import Chart, Panel
from harness.outputs.figures.plot import BLUE, GREY, ORANGE, Plot, Style, styles, thinned
from harness.outputs.files import model_file
from harness.results import Results

ROWS, PANELS, DOTS, MAP_COLUMNS, CLASSES = 15, 6, 400, 14, 8  # the most that are drawn
PREFIX = "explain-"  # of every chart's name
_LOW_TO_HIGH = LinearSegmentedColormap.from_list(
    "low to high", [BLUE, "#b9b4b0", ORANGE]
).with_extremes(bad=GREY)


def of_models(results: Results, models: list[str]) -> list[Chart]:
    """Of every model that was explained, whether or not it is among the featured ones."""
    influence, charts = results.table("influence"), []
    for model in results.run.get("explanations", {}) if len(influence) else ():
        rows = influence[(influence["model"] == model) & (influence["share"] > 0)]
        if len(rows):
            charts += _ModelCharts(results, model, list(rows["feature"])).all()
    return charts


class _ModelCharts:
    def __init__(self, results: Results, model: str, features: list[str]) -> None:
        self.results, self.model, self.features = results, model, features
        self.found = results.run["explanations"][model]
        self.shap, self.dependence = (
            dict(tuple(table[table["model"] == model].groupby("feature")))
            for table in map(results.table, ("shap", "dependence"))
        )
        self.level = self.found["explains"] == "level"
        name = Message("Shapley value")
        self.shap_title = facts.of_target(results, name) if self.level else name

    def all(self) -> list[Chart]:
        leading = self.features[:PANELS]
        classes = self.results.run["dataset"]["classes"] or []
        self.looks = styles([str(each) for each in classes[:CLASSES]] if classes[2:] else [])
        by_class = {facts.class_name(self.results, k): v for k, v in self.looks.items()}
        colours = {
            Message("A low value of the feature"): Style(BLUE).dots,
            Message("A high value"): Style(ORANGE).dots,
        }
        return [
            self._chart(
                "shapley",
                Message("Shapley values of {model}", model=self.model),
                Message(
                    "Each dot is a row. Its place shows how far the feature moved that row's "
                    "prediction, up or down, from the base value. The strongest feature is first."
                ),
                [Panel(self._summary)],
                colours,
            ),
            self._chart(
                "shapley-dependence",
                Message("Shapley values of {model}, by each feature's value", model=self.model),
                Message(
                    "Each dot is a row. Where dots above one value are far apart, the feature's "
                    "effect depends on the other features."
                ),
                [Panel(partial(self._scatter, feature)) for feature in leading],
                {name: look.dots for name, look in by_class.items()},
            ),
            self._chart(
                "partial-dependence",
                Message("Partial dependence of {model}", model=self.model),
                Message(
                    "The mean prediction when every row is given this value of one feature, and "
                    "keeps its other values."
                ),
                [Panel(partial(self._curve, each)) for each in leading if each in self.dependence],
                by_class,
            ),
        ]

    def _chart(
        self, kind: str, title: Message, caption: Message, panels: list[Panel], legend: dict
    ) -> Chart:
        stem = model_file(self.model).removeprefix("models/").removesuffix(".json")
        words = paragraph([caption, *subject(self.results, self.found)])
        return Chart(f"{PREFIX}{kind}-{stem}", title, words, panels, legend)

    def _dots(self, feature: str) -> pd.DataFrame:
        rows = self.shap[feature].sort_values("shap")
        return rows.iloc[thinned(np.arange(len(rows)), DOTS)]

    def _summary(self, plot: Plot) -> None:
        plot.rows(features := self.features[:ROWS])
        plot.height = max(plot.height, min(3 * len(features), 24) * plot.size)
        dots = [self._dots(feature) for feature in features]
        step = np.ptp(np.concatenate([rows["shap"] for rows in dots])) / 80 or 1
        for place, rows in enumerate(dots):
            # Dots in one narrow band are stacked, in turn above the line and below it.
            order = rows.groupby((rows["shap"] / step).round()).cumcount().to_numpy()
            offset = (order + 1) // 2 * (-1.0) ** order
            heights = place + 0.4 * offset / max(np.abs(offset).max(), 4)
            colours = _LOW_TO_HIGH(_numbers(rows).rank(pct=True).to_numpy(float))
            size = 9 if len(rows) < 100 else 4
            plot.ax.scatter(rows["shap"], heights, size, colours, linewidths=0)
        plot.ax.axvline(0, color=GREY, linewidth=0.8)
        plot.titles(x=self.shap_title)

    def _scatter(self, feature: str, plot: Plot) -> None:
        rows = self._dots(feature)
        self._against(feature, plot, rows, "shap", self.shap_title, joined=False)
        if rows["label"].isna().all():
            plot.cover(y=np.concatenate([self.shap[each]["shap"] for each in self.features]))

    def _curve(self, feature: str, plot: Plot) -> None:
        target = self.results.run["dataset"]["target"]
        title = {
            "level": facts.target_title(self.results),
            "probability": Message("Probability"),
        }.get(self.found["explains"]) or _change(target, self.found["explains"])
        self._against(feature, plot, self.dependence[feature], "predicted", title, joined=True)
        if self.dependence[feature]["label"].isna().all():
            plot.cover(y=pd.concat(self.dependence.values())["predicted"])

    def _against(
        self, feature: str, plot: Plot, rows: pd.DataFrame, column: str, title: str, joined: bool
    ) -> None:
        """A column against the feature's value. Labels are listed from top to bottom."""
        labels = list(rows["label"].value_counts().index[:ROWS].sort_values(key=_naturally))
        form = self.found["forms"].get(feature, "level")
        if labels:
            plot.rows(labels)
            plot.titles(x=title, y=feature)
        else:
            name = facts.column_title(self.results, feature)
            plot.titles(x=name if form == "level" else _change(feature, form), y=title)
        for name, look in (self.looks or {"": Style(BLUE)}).items():
            own = rows[rows["of_class"].astype(str) == name] if self.looks else rows
            if labels:
                places = own["label"].map({label: at for at, label in enumerate(labels)})
                plot.scatter(own[column], places.astype(float), look)
            elif joined:
                plot.series(_numbers(own), own[column], look)
            else:
                plot.scatter(_numbers(own), own[column], look)


def _naturally(labels: pd.Index) -> pd.Index:
    """Month 2 comes before month 10."""
    return labels.map(lambda label: label.zfill(20) if label.isdigit() else label)


def _numbers(rows: pd.DataFrame) -> pd.Series:
    return pd.to_numeric(rows["value"].where(rows["label"].isna()))


def _change(name: str, form: str) -> Message:
    if form == "growth":
        return Message("Growth of {name}", name=name)
    return Message("Change in {name}", name=name)


def correlations(results: Results, models: list[str]) -> list[Chart]:
    table, influence = results.table("correlations"), results.table("influence")
    if len(table) < 4 or influence.empty:
        return []
    names, target = list(dict.fromkeys(table["a"])), results.run["dataset"]["target"]
    strongest = [name for name in dict.fromkeys([target, *influence["feature"]]) if name in names]
    shown = [name for name in names if name in strongest[:MAP_COLUMNS]]
    inflation = influence.drop_duplicates("feature").set_index("feature")

    def draw(suffix: str, plot: Plot) -> None:
        cells = table.pivot(index="a", columns="b", values=f"correlation{suffix}").loc[shown, shown]
        factors = inflation[f"vif{suffix}"].reindex(shown)
        cells.index = [
            name if np.isnan(vif) else f"{name} [{'∞' if np.isinf(vif) else f'{vif:,.1f}'}]"
            for name, vif in factors.items()
        ]
        plot.heat_map(cells, cells.abs(), write=lambda value: f"{value:z.2f}")

    titles = {"": Message("Levels"), "_of_changes": Message("Changes from the period before")}
    kinds = [suffix for suffix in titles if f"correlation{suffix}" in table]
    panels = [Panel(partial(draw, each), titles[each] if kinds[1:] else "") for each in kinds]
    caption = Message(
        "Pearson's correlations: darker cells are stronger. In brackets is each feature's variance "
        "inflation factor. Above 5, the other features largely determine that feature."
    )
    title = Message("Correlations")
    wide = len(shown) > 5
    return [Chart(f"{PREFIX}correlations", title, caption, panels, wide=wide, columns=2 - wide)]
