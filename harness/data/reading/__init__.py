"""From a file or a DataFrame to a typed table, whose columns have no roles yet."""

from harness.data.catalogue import Card
from harness.data.coal import coal_table, fetch
from harness.data.reading.files import read_table
from harness.data.reading.table import Hints, TypedTable
from harness.data.sources import Part
from harness.settings import Settings


def read_part(part: Part, settings: Settings) -> TypedTable:
    """One table of a source. Its own options for reading come before the command's."""
    own = Settings.of({key: value for key, value in part.options.items() if key != "name"})
    time, group = (
        x and ("none" if x.lower() == "none" else x) for x in (settings.time, settings.group)
    )
    hints = Hints(
        sheet=own.sheet or settings.sheet,
        encoding=own.encoding or settings.encoding,
        decimal=own.decimal or settings.decimal,
        target=settings.target,
        time=time,
        group=group,
        name=part.options.get("name"),
        text=[] if group in (None, "none") else [str(group)],
    )
    if not isinstance(card := part.origin, Card):
        return read_table(card, hints)
    origin = coal_table(read_table(fetch(card), Hints()).frame) if card.download else card.table
    table = read_table(origin, Hints(encoding="utf-8"))
    table.notes.clear()
    return table
