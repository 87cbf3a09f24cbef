"""Results, listings and progress on the terminal. Listings must not wait for pandas to load."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from harness.outputs.tracking import store

if TYPE_CHECKING:
    from harness.outputs.tables import Table
    from harness.results import Results

Update = Callable[[float, float, str], None]

_GAP = 2
_LONGEST_TABLE = 60  # rows; a longer table is left to its file
_NARROWEST_PROSE = 16
_SECONDS_BETWEEN_LINES = 10
_TO_ASCII = str.maketrans(
    {"²": "2", "–": "-", "—": "-", "−": "-", "×": "x", "±": "+/-", "…": "...", "≤": "<=", "’": "'"}
)


def show(results: "Results") -> None:
    """Print the tables, the words that go with them, and where to find the rest."""
    from harness.outputs import tables

    console = Console()
    title = results.title
    console.print(_text(console, f"{results.command}: {title}", "bold"))
    shown = {table.name: table for table in tables.displayed(results) if table.brief}
    leading = ["leaderboard"]
    if "forecast" in shown and len(results.leaderboard) == 1:  # nothing is being compared
        leading = ["forecast", "rates", "elasticities", "leaderboard"]
        shown.pop("steps", None)
    for name in leading:
        if name in shown:
            _print_table(console, shown.pop(name))
    unscored = [f"{name} ({status}): {why}" for name, status, why in tables.not_run(results)]
    _print_section(console, "Without a score", unscored)
    for table in shown.values():
        _print_table(console, table)
    _print_section(console, "Verdict", results.verdict, bullet="")
    _print_section(console, "Cautions", results.cautions)
    _print_section(console, "Notes", results.notes)
    console.print()
    if results.path:
        console.print(_text(console, f"Results: {results.path}"), soft_wrap=True)
    if results.link:
        hint = "" if store.server() else " (start it with `harness ui`)"
        console.print(_text(console, f"MLflow{hint}: {results.link}"), soft_wrap=True)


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
    if done <= 0:
        return _text(console, label).plain
    left = timedelta(seconds=round(elapsed * max(total - done, 0) / done))
    return _text(console, f"about {left} left  {label}").plain


def _print_table(console: Console, table: "Table") -> None:
    console.print()
    console.print(_text(console, table.title, "bold"))
    rows = table.text.head(_LONGEST_TABLE)
    columns = [[name, *rows[name]] for name in rows]
    while len(columns) > len(table.numeric) - table.details and _too_wide(columns, console):
        columns.pop()
    _print_columns(console, columns, table.numeric[: len(columns)], table.keys)
    if len(table.text) > len(rows):
        more = f"… and {len(table.text) - len(rows):,} more rows in {table.name}.csv"
        console.print(_text(console, more))


def _too_wide(columns: list[list[str]], console: Console) -> bool:
    widths = [max(_text(console, cell).cell_len for cell in column) for column in columns]
    return _span(widths) > console.width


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


def _print_section(console: Console, title: str, items: list[str], bullet: str = "- ") -> None:
    if not items:
        return
    console.print()
    console.print(_text(console, title, "bold"))
    for item in items:
        lines = _text(console, item).wrap(console, console.width - len(bullet))
        for count, line in enumerate(lines):
            lead = " " * len(bullet) if count else bullet
            console.print(Text(lead + line.plain.rstrip()), soft_wrap=True)


def _listed(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def _text(console: Console, words: str, style: str = "") -> Text:
    """Words as they are: never markup or control codes, and within the terminal's encoding."""
    words = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words)
    if not console.encoding.startswith("utf"):
        words = words.translate(_TO_ASCII)
    return Text(words.encode(console.encoding, "backslashreplace").decode(console.encoding), style)
