"""`harness explain`: what drives a saved model. Its tables and figures join the bench's folder."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from harness.commands import check_options
from harness.commands.predict import saved_name
from harness.data.user_files import user_path
from harness.errors import InputError, NotApplicable
from harness.explaining.explanation import Explanation
from harness.messages import Message
from harness.models.registry import Registry
from harness.outputs import files, formulas, report
from harness.outputs.explanations import word_explanation
from harness.outputs.figures.explanation import PREFIX
from harness.outputs.language import say, speaking
from harness.results import Results, scored
from harness.results.run import FormulaRecord
from harness.saved.model import SavedModel
from harness.settings import Settings

LONGEST_EQUATION = 1500  # in characters: a longer one is left to its file


def explain(results: Results | Path | str, model: str | None = None, **options: Any) -> Results:
    """Shapley values, partial dependence, correlations and a formula for a saved model.

    `results` is what `bench` returned, or its folder. `model` names a saved model; by default the
    recommended one. Returns the explanation's tables and words, which are also added to the folder.
    """
    check_options("explain", {k: v for k, v in options.items() if k != "models"})
    settings = Settings.of(options)
    folder, model = _folder_and_model(results, model)
    bench = files.load_results(folder)
    name = saved_name(bench.saved, model)
    explanation = Explanation(SavedModel(bench.saved[name], settings).fitted)
    try:
        tables, findings = explanation.tables(), explanation.findings()
    except NotApplicable as reason:
        raise InputError(f"{name} cannot be explained: {reason}.") from None
    spoken = settings.lang if "lang" in options else bench.run["settings"]["lang"]
    with speaking(spoken):
        extra: dict[str, bytes] = {}
        if source := next(_with_formula(explanation, bench, settings), None):
            tables["coefficients"] = source.coefficients()
            findings["formula"], extra = _formula_files(source)
            # The model has not changed, and users type into the workbook.
            extra = {path: each for path, each in extra.items() if not (folder / path).exists()}
        bench.run["explanations"] = bench.run.get("explanations", {}) | {name: findings}
        merged = {key: _merged(bench.table(key), table) for key, table in tables.items()}
        bench.tables |= merged
        files.add(bench, merged, extra)
        words = word_explanation(bench, name)
        notes = [*words.notes, *map(say, _redraw(bench, spoken))]
    if isinstance(results, Results):
        results.tables |= merged
        results.run = bench.run
    run = bench.run.copy()
    run["command"], run["explanations"] = "explain", {name: findings}
    run["settings"] = run["settings"] | {"lang": spoken}
    short = len("".join(words.equation)) <= LONGEST_EQUATION
    verdict, cautions = words.verdict + words.equation * short, words.cautions
    return Results(
        run, tables, verdict, notes, cautions, {}, bench.saved, folder, html=report.summary_html
    )


def _folder_and_model(results: Results | Path | str, model: str | None) -> tuple[Path, str | None]:
    """A saved model's own file stands for that model in its folder."""
    if isinstance(results, Results):
        assert results.path is not None
        return results.path, model
    path = user_path(results).resolve()
    if not path.is_file():
        return path, model
    if (path.parent.parent / files.RUN).is_file():
        saved = files.load_results(path.parent.parent).saved
        for name in saved:
            if path == path.parent.parent / files.model_file(name):
                return path.parent.parent, model or name
    raise InputError(f"{path} is a file. Name the results folder that `harness bench` printed.")


def _with_formula(own: Explanation, bench: Results, settings: Settings) -> Iterator[Explanation]:
    """The explained model if it has a formula; then the other saved ones that have, best first."""
    if own.formulas:
        yield own
    built_in = Registry.load().built_in
    for name in scored(bench.leaderboard)["model"]:
        if name == own.label or (saved := bench.saved.get(name)) is None:
            continue
        adapter = built_in.get(saved["model"]) if saved["built_in"] else None
        if adapter is None or adapter.tags.formula:  # only a fit shows whether a plugin has one
            with suppress(InputError):  # such as a plugin that was not given
                if (other := Explanation(SavedModel(saved, settings).fitted)).formulas:
                    yield other


def _formula_files(source: Explanation) -> tuple[FormulaRecord, dict[str, bytes]]:
    found, dataset = source.formulas, source.model.dataset
    stem = f"formulas/{Path(files.model_file(source.label)).stem}"
    record = FormulaRecord(
        model=source.label,
        form=found[0].form,
        equation=formulas.equation(found[0]) if len(found) == 1 else [],
        text=f"{stem}.txt",
        workbook=f"{stem}.xlsx",
    )
    workbook = formulas.workbook(found, dataset.time, dataset.group)
    return record, {record["text"]: formulas.text_file(found), record["workbook"]: workbook}


def _merged(earlier: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The rows of models that were explained before stay."""
    if earlier.empty or "model" not in new:
        return new
    others = earlier[~earlier["model"].isin(new["model"])]
    return pd.concat([others, new], ignore_index=True) if len(others) else new


def _redraw(bench: Results, language: str) -> list[Message]:
    """Write the report again, with the explanation; or beside it, if it must stay as it is."""
    words = {key: list(map(say, getattr(bench, key))) for key in ("verdict", "notes", "cautions")}
    rendered = report.render(replace(bench, **words))  # type: ignore[arg-type]
    if language == bench.run["settings"]["lang"]:
        with suppress(InputError):  # some file is not as this version wrote it
            files.add(bench, {}, rendered)
            return []
    own = {name: each for name, each in rendered.items() if name.startswith(f"figures/{PREFIX}")}
    files.add(bench, {}, own | {"explanation.html": rendered["report.html"]})
    return [
        Message(
            "report.html was left as it is. The report with this explanation is explanation.html."
        )
    ]
