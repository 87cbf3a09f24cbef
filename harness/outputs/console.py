"""Results, listings and progress on the terminal. Listings must not wait for pandas to load."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from harness.messages import Message
from harness.outputs.language import say, speaking
from harness.outputs.tracking import store

if TYPE_CHECKING:
    from harness.outputs.tables import DisplayTable
    from harness.results import Results

Update = Callable[[float, float, str], None]

_GAP = 2
_LONGEST_TABLE = 60  # rows; a longer table is left to its file
_NARROWEST_PROSE = 16
_SECONDS_BETWEEN_LINES = 10
# A line may end after a space or a Chinese character, but not before closing punctuation.
_WORD = re.compile(r"[（“]*(?:[\u2e80-\uffef]|[^\s\u2e80-\uffef]+)[，。、；：）”]*\s*")
_TO_ASCII = str.maketrans(
    {"²": "2", "–": "-", "—": "-", "−": "-", "×": "x", "±": "+/-", "…": "...", "≤": "<=", "’": "'"}
)


def show(results: "Results") -> None:
    """Print the answer, the main table, the other words, and where to find the rest."""
    from harness.outputs import facts, tables

    console = Console()
    with speaking(results.run["settings"]["lang"]):
        console.print(_text(console, f"harness {results.command}: {facts.title(results)}", "dim"))
        scope = [words for words in (facts.leak_warning(results), facts.focus(results)) if words]
        _print_paragraphs(console, [*scope, *results.verdict[:1]], style="bold")
        if table := tables.main_table(results, narrow=True):
            _print_table(console, table, results.metric.name)
        unscored = [
            Message("{names} ({status}): {why}", names=names, status=status, why=why)
            for names, status, why in tables.not_run(results)
        ]
        _print_list(console, Message("Without a score"), unscored)
        for paragraph in results.verdict[1:]:
            _print_paragraphs(console, [paragraph])
        _print_list(console, Message("Cautions"), results.cautions)
        _print_list(console, Message("Notes"), results.notes)
        console.print()
        for line in _places(results):
            console.print(_text(console, line), soft_wrap=True)


def _places(results: "Results") -> Iterator[Message]:
    if results.path:
        yield Message("Results: {folder}", folder=str(results.path))
        yield Message(
            "Report with figures and details: {file}", file=str(results.path / "report.html")
        )
    if results.link and store.server():
        yield Message("MLflow: {link}", link=results.link)
    elif results.link:
        yield Message("MLflow (start it with `harness ui`): {link}", link=results.link)


def show_rows(records: list[dict[str, Any]]) -> None:
    """Print a listing, with the records' keys as its headers."""
    keys = dict.fromkeys(key for record in records for key in record)
    columns = [
        [key.replace("_", " ").capitalize(), *(_listed(record.get(key)) for record in records)]
        for key in keys
    ]
    if columns:
        wraps = sys.stdout.isatty() or "COLUMNS" in os.environ  # a pipe gets a line per record
        _print_columns(
            Console(width=None if wraps else 1000), columns, [False] * len(columns), keys=1
        )


@contextmanager
def progress(enabled: bool) -> Iterator[Update]:
    """Yield `update(done, total, label)`, which reports on stderr with the time left."""
    console = Console(stderr=True)
    if not enabled or console.is_jupyter:
        yield lambda done, total, label: None
    elif console.is_interactive:
        with _bar(console) as update:
            yield update
    else:
        yield _plain_lines(console)


@contextmanager
def _bar(console: Console) -> Iterator[Update]:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    started = time.monotonic()
    words = TextColumn("{task.description}", markup=False)
    with Progress(
        BarColumn(30),
        TaskProgressColumn(),
        words,
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("starting", total=None)

        def update(done: float, total: float, label: str) -> None:
            status = _status(console, done, total, label, time.monotonic() - started)
            bar.update(task, completed=done, total=total, description=status)

        yield update


def _plain_lines(console: Console) -> Update:
    """For logs: at most a line per tenth of the work, and none for a short run."""
    started = printed = time.monotonic()
    tenth = -1

    def update(done: float, total: float, label: str) -> None:
        nonlocal printed, tenth
        now = time.monotonic()
        if total and int(10 * done / total) > tenth and now - printed >= _SECONDS_BETWEEN_LINES:
            printed, tenth = now, int(10 * done / total)
            status = _status(console, done, total, label, now - started)
            print(f"{done / total:4.0%} {status}", file=sys.stderr, flush=True)

    return update


def _status(console: Console, done: float, total: float, label: str, elapsed: float) -> str:
    if done <= total * 1e-6:  # rounding error is no progress
        return _text(console, label).plain
    left = timedelta(seconds=round(elapsed * max(total - done, 0) / done))
    return _text(console, f"about {left} left  {label}").plain


def _print_table(console: Console, table: "DisplayTable", metric: str) -> None:
    from harness.outputs.tables import MAIN_METRICS, first_rows

    names = list(table.values)
    main = names[: len(names) - table.details]
    wanted = [name for name in names if name in (*main, "skill") and name != "family"]
    if table.name == "influence":  # the answer above names the one model
        wanted.remove("model")
    table = table.columns(sorted(wanted, key=("tied_with_best", "knew").__contains__))
    console.print()
    console.print(_text(console, table.title, "bold"))
    rows = [list(table.text), *table.text.head(_LONGEST_TABLE).to_numpy().tolist()]
    _print_columns(console, list(map(list, zip(*rows, strict=True))), table.numeric, table.keys)
    if len(table.text) > _LONGEST_TABLE:
        _print_wrapped(console, first_rows(table, _LONGEST_TABLE))
    usual = set(MAIN_METRICS) - {metric}  # the report explains these too
    table = replace(table, legend={n: terms for n, terms in table.legend.items() if n not in usual})
    if table.note:
        _print_wrapped(console, table.note, style="dim")


def _span(widths: Iterable[int]) -> int:
    return sum(width + _GAP for width in widths) - _GAP


def _print_columns(
    console: Console, columns: list[list[str]], numeric: Sequence[bool], keys: int
) -> None:
    """Each column is its header and cells. What does not fit goes below, never cut short."""
    cells = [[_text(console, cell) for cell in column] for column in columns]
    least = [_least_width(column, right) for column, right in zip(cells, numeric, strict=True)]
    for count, block in enumerate(_blocks(least, keys, console.width)):
        widths = {i: least[i] for i in block}
        spare = console.width - _span(widths.values())
        for first_row in (1, 0):  # spare room unwraps the cells first, then the headers
            for i in block:
                wanted = max(cell.cell_len for cell in cells[i][first_row:]) - widths[i]
                extra = max(0, min(spare, wanted))
                widths[i], spare = widths[i] + extra, spare - extra
        grid = Grid(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, header_style="underline")
        grid.width = _span(widths.values())
        for i in block:
            grid.add_column(cells[i][0], width=widths[i], justify="right" if numeric[i] else "left")
        for row in zip(*(cells[i][1:] for i in block), strict=True):
            grid.add_row(*row)
        if count:
            console.print()
        console.print(grid, crop=False)


def _least_width(column: list[Text], numeric: bool) -> int:
    """Headers and prose may wrap between words; numbers and short labels may not."""
    longest_word = max(
        (cell_len(word) for cell in column for word in cell.plain.split()), default=1
    )
    widest = max(cell.cell_len for cell in column[1:])
    return max(longest_word, widest if numeric else min(widest, _NARROWEST_PROSE))


def _blocks(widths: list[int], keys: int, room: int) -> list[list[int]]:
    """Split columns into blocks that fit, each led by the key columns.

    >>> _blocks([10, 30, 30, 30], keys=1, room=80)
    [[0, 1, 2], [0, 3]]
    """
    leading = list(range(min(keys, len(widths))))
    blocks = [list(leading)]
    for i in range(keys, len(widths)):
        if blocks[-1] != leading and _span(widths[j] for j in [*blocks[-1], i]) > room:
            blocks.append(list(leading))
        blocks[-1].append(i)
    return blocks


def _print_paragraphs(console: Console, paragraphs: Sequence[str], style: str = "") -> None:
    if paragraphs:
        console.print()
    for paragraph in paragraphs:
        _print_wrapped(console, paragraph, style=style)


def _print_list(console: Console, title: Message, items: Sequence[str]) -> None:
    if items:
        _print_paragraphs(console, [title], style="bold")
    for item in items:
        _print_wrapped(console, item, bullet="- ")


def _print_wrapped(console: Console, words: str, bullet: str = "", style: str = "") -> None:
    lines = [""]
    for word in _WORD.findall(_text(console, words).plain):
        if lines[-1] and cell_len(bullet + lines[-1] + word.rstrip()) > console.width:
            lines.append("")
        lines[-1] += word
    for count, line in enumerate(lines):
        lead = " " * len(bullet) if count else bullet
        console.print(Text(lead + line.rstrip(), style), soft_wrap=True)


def _listed(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def _text(console: Console, words: str, style: str = "") -> Text:
    """Words as they are: never markup or control codes, and within the terminal's encoding."""
    words = say(words) if isinstance(words, Message) else words
    words = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words)
    if not console.encoding.startswith("utf"):
        words = words.translate(_TO_ASCII)
    return Text(words.encode(console.encoding, "backslashreplace").decode(console.encoding), style)
