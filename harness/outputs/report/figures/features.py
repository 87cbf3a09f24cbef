"""Which features were chosen, and which ones the models lean on."""

from harness.outputs.report import facts
from harness.outputs.report.drawing.axes import linear
from harness.outputs.report.drawing.canvas import BLUE, GREY, Canvas
from harness.outputs.report.drawing.figure import Figure, key
from harness.outputs.report.drawing.rows import Rows
from harness.results import Results

FEATURES, PANELS = 15, 4


def grades(results: Results) -> list[Figure]:
    table = results.table("selection")
    if table.empty:
        return []
    best = table.sort_values("grade", ascending=False).head(FEATURES)
    chart = Rows([str(name) for name in best["feature"]], linear([0], best["grade"], title="Grade"))
    for row, (grade, kept) in enumerate(zip(best["grade"], best["kept"], strict=True)):
        chart.bar(row, grade, BLUE if kept >= 0.5 else GREY)
    caption = "Graded on each fold's training rows, and averaged over the folds."
    caption += facts.portion(len(best), len(table), "highest", "features")
    legend = [key("kept in half the folds or more", BLUE, "dot"), key("in fewer", GREY, "dot")]
    return [Figure("feature-grades", "Feature grades", caption, [chart], legend)]


def importances(results: Results) -> list[Figure]:
    table = results.table("importance")
    models = facts.ranked(results, table)
    if not models:
        return []
    shown = [
        table[table["model"] == model].nlargest(FEATURES, "importance") for model in models[:PANELS]
    ]
    title = f"Rise in {facts.loss_name(results)}"
    axis = linear([0], *(rows["importance"] for rows in shown), title=title, count=4)
    panels: list[Canvas] = []
    for model, rows in zip(models, shown, strict=False):
        chart = Rows([str(name) for name in rows["feature"]], axis, model)
        for row, value in enumerate(rows["importance"]):
            chart.bar(row, value, BLUE if value > 0 else GREY)
        panels.append(chart)
    caption = (
        "How much worse the held-out predictions get when a feature is shuffled. "
        "This is what a model relies on, not what causes the target."
    )
    caption += facts.portion(len(shown), len(models), "best", "models")
    caption += facts.portion(FEATURES, table["feature"].nunique(), "most important", "features")
    return [Figure("importances", "Feature importances", caption, panels)]
