"""LaTeX tables that fit a page at 9 pt, and need only the packages booktabs and longtable."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from harness.outputs import tables
from harness.outputs.export.layout import PADDING, Part, parts, words, wrapped
from harness.outputs.tables import DisplayTable

SIZE, LEADING = 9, 11  # points
PAGE, COLUMN = 345, 229  # the width of the class `article`, and of one of its two columns
LINES_ON_A_PAGE = 38  # a taller table breaks across pages

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_CAPITALS = (
    "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P Sigma Sigma T Upsilon Phi X Psi Omega"
)
_MATH = {
    **dict(zip(map(chr, range(0x3B1, 0x3CA)), _GREEK.split(), strict=True)),
    **dict(zip(map(chr, range(0x391, 0x3AA)), _CAPITALS.split(), strict=True)),
    **{"∆": "Delta", "∑": "Sigma", "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "±": "pm"},
    **{"×": "times", "÷": "div", "·": "cdot", "⋅": "cdot", "∞": "infty", "√": "surd", "∼": "sim"},
    **{"→": "rightarrow", "←": "leftarrow", "↑": "uparrow", "↓": "downarrow", "∂": "partial"},
}
_ESCAPES = {
    **{special: f"\\{special}" for special in "&%#_{}"},
    **{special: f"{{{special}}}" for special in "[]*"},  # \\ would take them as its options
    **{key: f"$\\{name}$" if len(name) > 1 else name for key, name in _MATH.items()},
    "\\": r"\textbackslash{}",
    "$": r"$\$$",  # in text, it comes from a font that many installations have only as a bitmap
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "–": "--",
    "−": "$-$",
    "～": r"$\sim$",
    "′": "$'$",
    "⁄": "/",
    "°": r"$^\circ$",
    "\xa0": "~",
}
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}
_PLAIN = re.compile(r"-?[A-Za-z0-9 .,()]*")
_CHINESE = re.compile(r"[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef]")
_BEYOND_LATIN = re.compile(r"[^\x00-\u017f\u0218-\u021b—‘’“”„…‰€•†‡]")


def escaped(text: str) -> str:
    r"""Text that LaTeX prints as it is.

    >>> print(escaped("ΔCO₂ (µg/m³) & 5%"))
    $\Delta$CO\textsubscript{2} ($\mu$g/m\textsuperscript{3}) \& 5\%
    """
    if _PLAIN.fullmatch(text):
        return text
    parted = re.sub(r"-(?=-)", "-\0", unicodedata.normalize("NFC", tables.label(text)))
    written = "".join(map(_character, parted)).replace("\0", "{}")
    for script in map(re.escape, _SCRIPTS.values()):  # join neighbours, as in PM₂₅
        while (joined := re.sub(rf"({script}{{[^{{}}]*)}}{script}{{", r"\1", written)) != written:
            written = joined
    return written


def _character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isascii() or _CHINESE.match(character):
        return character
    if unicodedata.category(character) == "Cf":  # invisible marks
        return ""
    plain = unicodedata.normalize("NFKC", character)  # ℃ is °C, and the micro sign is μ
    if plain == character:
        return character
    script = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0])
    return f"{script}{{{escaped(plain)}}}" if script else escaped(plain)


def table_file(table: DisplayTable, caption: str, note: str = "") -> str:
    pieces = parts(table, PAGE / SIZE)
    label = re.sub(r"[^A-Za-z0-9]", "-", table.name)
    heading = rf"\caption{{{_prose(caption)}}}\label{{tab:{label}}}"
    style = rf"\fontsize{{{SIZE}}}{{{LEADING}}}\selectfont"
    style += rf"\setlength{{\tabcolsep}}{{{PADDING * SIZE / 2:.2f}pt}}"
    below = [rf"\par\smallskip{{\raggedright {_prose(note)}\par}}"] if note else []
    words_around = len(wrapped(f"{caption} {note}", PAGE / SIZE))
    is_short = len(table.text) <= LINES_ON_A_PAGE
    if is_short and sum(part.lines + 2 for part in pieces) + words_around <= LINES_ON_A_PAGE:
        packages = "booktabs"
        kind = "table*" if max(part.width for part in pieces) * SIZE > COLUMN else "table"
        lines = [rf"\begin{{{kind}}}", r"\centering", heading, rf"\smallskip{style}"]
        for number, part in enumerate(pieces):
            lines += [r"\par\medskip"] * (number > 0) + [*_tabular(part)]
        lines += [*below, rf"\end{{{kind}}}"]
    else:
        packages = "booktabs,longtable"
        lines = [r"\begingroup", style, r"\setlength{\LTcapwidth}{\linewidth}"]
        for number, part in enumerate(pieces):
            lines += _longtable(part, "" if number else heading)
        lines += [*below, r"\endgroup"]
    body = "\n".join(lines)
    return f"{_needs(body, packages)}\n{body}\n"


def _needs(body: str, packages: str) -> str:
    needs = rf"% Needs \usepackage{{{packages}}}"
    if _BEYOND_LATIN.search(_CHINESE.sub("", body)):
        return needs + ", and XeLaTeX with a font that has all these letters."
    if _CHINESE.search(body):
        return needs + r", and XeLaTeX with \usepackage{ctex}."
    return needs + (
        "." if re.sub("[“”]", "", body).isascii() else r" and \usepackage[T1]{fontenc}."
    )


def _prose(text: str) -> str:
    """A long name may break, so that it never runs into the margin."""
    pieces = words(tables.label(text))
    breaks = (
        r"\allowbreak{}" if (edge := before[-1] + after[0]).isascii() and " " not in edge else ""
        for before, after in pairwise(pieces)
    )
    return "".join(escaped(piece) + next(breaks, "") for piece in pieces)


def _row(cells: list[str], part: Part, anchor: str = "t") -> str:
    written = []
    for cell, room, numeric in zip(cells, part.widths, part.numeric, strict=True):
        first, *more = (escaped(line) for line in wrapped(cell, room))
        column = f"@{{}}{'r' if numeric else 'l'}@{{}}"
        stack = r" \\ ".join([first, *more])
        written.append(
            rf"\begin{{tabular}}[{anchor}]{{{column}}}{stack}\end{{tabular}}" if more else first
        )
    return " & ".join(written) + r" \\"


def _columns(part: Part) -> str:
    return "".join("r" if numeric else "l" for numeric in part.numeric)


def _head(part: Part) -> list[str]:
    return [r"\toprule", _row(part.head, part, "b"), r"\midrule"]


def _tabular(part: Part) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{{_columns(part)}}}"
    yield from _head(part)
    yield from (_row(row, part) for row in part.rows)
    yield from (r"\bottomrule", r"\end{tabular}")


def _longtable(part: Part, heading: str) -> Iterator[str]:
    """A part without a heading continues the table before it, and takes no new number."""
    if not heading:
        yield r"\addtocounter{table}{-1}"
    yield rf"\begin{{longtable}}{{{_columns(part)}}}"
    if heading:
        yield from (heading + r" \\", *_head(part), r"\endfirsthead")
    yield from (*_head(part), r"\endhead", r"\bottomrule", r"\endfoot")
    yield from (_row(row, part) for row in part.rows)
    yield r"\end{longtable}"
