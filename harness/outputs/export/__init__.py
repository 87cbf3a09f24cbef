"""Tables and text as files for a paper: LaTeX, Markdown, a workbook and a Word manuscript."""

from collections.abc import Iterator, Sequence

from harness.messages import Message, paragraph
from harness.outputs import facts, methods
from harness.outputs.export import latex, sheets
from harness.outputs.language import say
from harness.outputs.tables import DisplayTable, side_by_side
from harness.results import Results

LONG = 1000  # rows, which fill about 20 pages
ELASTICITY_LEVEL = 0.95
FORECASTS = ("forecast", "totals")


def table_files(
    results: Results, tables: Sequence[DisplayTable], remark: str = "", most_rows: float = LONG
) -> dict[str, bytes]:
    """By their paths within a folder. `remark` goes under each table of models.

    A table of more than `most_rows` goes into the workbook alone.
    """
    texts = {}
    for table in (for_print(results, table) for table in tables):
        if len(table.text) > most_rows:
            continue
        above, below = caption(results, table), note(table, remark)
        texts[f"tables/{table.name}.md"] = sheets.markdown(table, above, below)
        texts[f"tables/{table.name}.tex"] = latex.table_file(table, above, below)
    files = {path: text.encode("utf-8", "backslashreplace") for path, text in texts.items()}
    words = [*map(say, [*results.verdict, *results.cautions, *results.notes])]
    words += methods.paragraphs(results)
    return files | {"tables.xlsx": sheets.workbook(tables, words, say(facts.leak_warning(results)))}


def for_print(results: Results, table: DisplayTable) -> DisplayTable:
    """Scenarios stand side by side, and each interval beside its score."""
    if table.name in FORECASTS:
        return side_by_side(table, results)
    names = list(table.values)
    places = {name: place for place, name in enumerate(names)}
    names.sort(key=lambda name: places.get(name.removesuffix("_interval"), places[name]))
    return table.columns(names)


def caption(results: Results, table: DisplayTable) -> str:
    """It stands on its own: it names the target, the unit and each level, and any leak."""
    if results.command == "suite":
        count = len(results.studies)
        opening = Message(
            "{title} ({count} data {count:set|sets}).", title=table.title, count=count
        )
    else:
        target = methods.target_name(results)
        opening = Message("{title}. Target: {target}.", title=table.title, target=target)
    sentences = [opening, *_conditions(results, table)]
    if (warning := facts.leak_warning(results)) and say(warning) not in table.title:
        sentences.append(Message("{sentence}.", sentence=warning))
    return say(paragraph(sentences))


def note(table: DisplayTable, remark: str = "") -> str:
    """What stands under a table."""
    of_models = {"model", "model_a"} & set(table.values)
    return say(paragraph(filter(None, [table.note, remark if of_models else ""])))


def _conditions(results: Results, table: DisplayTable) -> Iterator[str]:
    columns, protocol = set(results.table(table.name)), results.studies[0]["protocol"]
    shown = {str(column) for column in table.values}
    level = None
    if "lower" in columns:
        level = results.run["settings"]["coverage"] if "forecast" in columns else ELASTICITY_LEVEL
    elif "inside" in columns:
        level = results.run["settings"]["coverage"]
    elif any(column.endswith("_interval") for column in shown):
        level = 1 - protocol["alpha"]
    if level:
        yield Message("Intervals are at the {level:g}% level.", level=100 * level)
    if shown & {"tied_with_best", "p_adjusted", "finding"}:
        yield Message("Tests are at α = {alpha:g}.", alpha=protocol["alpha"])
    if table.name == "leaderboard" and results.command == "suite":
        yield Message(
            "Across the data sets, errors and skill are averaged geometrically, and other scores "
            "by their median."
        )
    if table.name in FORECASTS:
        yield Message("The model is {model}.", model=results.forecast["model"].iloc[0])
    if "p_above" in columns:
        yield Message("The cap is {cap}.", cap=results.run["settings"]["cap"])
    if focus := facts.focus(results):
        yield focus
