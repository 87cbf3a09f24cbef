"""Add new templates to each catalogue, drop the unused ones, and list what is to be translated."""

import ast
import tomllib
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

import harness
from harness.data import catalogue
from harness.outputs.language import CATALOGUES


def templates() -> list[str]:
    """Every text of ours that a reader may see."""
    return sorted({*_in_the_code(), *_of_the_built_ins()})


def _in_the_code() -> Iterator[str]:
    for file in Path(harness.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Call(ast.Name("Message" | "gettext"), [ast.Constant(str(text)), *_]):
                    yield text


def _of_the_built_ins() -> Iterator[str]:
    for card in catalogue.cards():
        yield from (card.title, *card.cautions, *card.units.values())
    for file in catalogue.experiments().values():
        if title := tomllib.loads(file.read_text(encoding="utf-8")).get("title"):
            yield title


def translations(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return {str(each.id): str(each.string) for each in read_po(file) if each.id}


def write(path: Path, texts: dict[str, str]) -> None:
    """Sorted, and without dates or line numbers, so that the file changes only when a text does."""
    entries = Catalog()
    for template in sorted(texts):
        entries.add(template, texts[template]).flags.clear()
    with path.open("wb") as file:
        header = f'"Language: {path.stem}\\n"\n"Content-Type: text/plain; charset=utf-8\\n"'
        file.write(f'msgid ""\nmsgstr ""\n{header}\n\n'.encode())
        write_po(file, entries, width=0, omit_header=True)


def main() -> None:
    wanted = templates()
    for path in CATALOGUES.glob("*.po"):
        known = translations(path)
        write(path, {template: known.get(template, "") for template in wanted})
        for template in sorted(set(known) - set(wanted)):
            print(f"{path.name}, dropped: {template}\n    {known[template]}")
        for template in (template for template in wanted if not known.get(template)):
            print(f"{path.name}, to translate: {template}")


if __name__ == "__main__":
    main()
