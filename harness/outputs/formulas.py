"""A model's formula as text, and as a workbook that computes predictions."""

import ast
import io
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from harness.explaining.formula import PREVIOUS, Formula, Start, Values
from harness.messages import Message
from harness.outputs.language import say

FREE_ROWS, MOST_CELLS = 200, 20_000  # rows to type in, for a model of unordered rows
HEADER = 2  # the row under the instruction and a blank one
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_FUNCTIONS = {
    "log": "LN",
    **{name: name.upper() for name in ("exp", "min", "max", "mod", "choose")},
}


def equation(formula: Formula) -> list[str]:
    """Its lines, with seven digits to each number.

    >>> equation(Formula({}, {"c": 2.5, "d": -1.0}, {"y": "c + d * x ** 2"}, {"x": "ash"}))
    ['y = 2.5 - 1 * ash^2']
    """

    def written(symbol: str) -> str:
        value = formula.constants.get(symbol)
        if value is None or formula.symbolic:
            return formula.names.get(symbol, symbol)
        return f'"{value}"' if isinstance(value, str) else f"{value:.7g}"

    def word(found: re.Match[str]) -> str:
        text = written(found[2])
        if found[1] and found[2] in formula.constants and text.startswith("-"):
            return f"- {text[1:]}"
        return (found[1] or "") + text

    lines = [
        f"{written(symbol)} = {re.sub(r'([+] )?(?<![0-9.])([A-Za-z_][A-Za-z_0-9]*)', word, tidy)}"
        for symbol, line in formula.lines.items()
        if line not in formula.lines and symbol not in formula.unwritten
        for tidy in [
            re.sub(r"(?<!\w)\((\w+)\)", r"\1", line).replace(" ** ", "^").replace("==", "=")
        ]
    ]
    if not formula.symbolic:
        return lines
    lines.append(
        ", ".join(f"{symbol} = {value:.7g}" for symbol, value in formula.constants.items())
    )
    remembered = dict.fromkeys(PREVIOUS.findall(" ".join(formula.lines.values())))
    for start in formula.starts[:1] if remembered else ():
        known = (f"{written(symbol)} = {start.values[symbol]:.7g}" for symbol in remembered)
        lines.append(f"{start.periods[0]}: {', '.join(known)}")
    return lines


def text_file(formulas: Sequence[Formula]) -> bytes:
    """With one formula for each group, each stands under its group's name."""
    blocks = [
        "\n".join([*[f"{each.starts[0].group}:"] * (len(formulas) > 1), *equation(each)])
        if each.starts
        else "\n".join(equation(each))
        for each in formulas
    ]
    return ("\n\n".join(blocks) + "\n").encode("utf-8", "backslashreplace")


def workbook(formulas: Sequence[Formula], time: str | None, group: str | None) -> bytes:
    """`time` and `group` are the names of those columns."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        calculator = _Calculator(book, formulas, time, group)
        for formula in formulas:
            calculator.add(formula)
    return buffer.getvalue()


class _Calculator:
    """A sheet with a row for each prediction: its inputs, its results, and then the steps."""

    def __init__(
        self, book: Any, formulas: Sequence[Formula], time: str | None, group: str | None
    ) -> None:
        self.sheet, self.constants = book.add_worksheet("predict"), book.add_worksheet("constants")
        self.bold = book.add_format({"bold": True})
        self.grey = book.add_format({"font_color": "#808080"})
        yellow = {"bg_color": "#fff8dc", "border": 1, "border_color": "#dddddd"}
        self.number, self.text = (
            book.add_format(yellow),
            book.add_format(yellow | {"num_format": "@"}),
        )
        self.inputs = {
            symbol: each for formula in formulas for symbol, each in formula.inputs.items()
        }
        headers = {"#group": group, "#time": time} if formulas[0].starts else {}
        headers |= {symbol: each.name for symbol, each in self.inputs.items()}
        headers |= {symbol: name for name, symbol in formulas[0].outputs.items()}
        headers["#ready"] = "ready"
        for formula in formulas:
            for symbol in formula.lines:
                headers.setdefault(symbol, formula.names.get(symbol, symbol))
        self.columns = {symbol: at for at, symbol in enumerate(x for x in headers if headers[x])}
        self.sheet.write_string(0, 0, say(_instruction(formulas[0], self.inputs)))
        for symbol, at in self.columns.items():
            self.sheet.write_string(HEADER, at, headers[symbol], self.bold)
            self.sheet.set_column(at, at, min(max(len(headers[symbol] or "") + 2, 12), 40))
        self.sheet.freeze_panes(HEADER + 1, 0)
        for at, name in enumerate(("term", "coefficient", "of")):
            self.constants.write_string(0, at, name, self.bold)
        self.constants.set_column(0, 2, 24)
        self.row, self.constant_row, self.labels = HEADER + 1, 1, self._label_lists(book)

    def _label_lists(self, book: Any) -> dict[str, str]:
        """For each text input, the range that lists its labels."""
        texts = {symbol: each for symbol, each in self.inputs.items() if each.labels}
        sheet, ranges = book.add_worksheet("labels") if texts else self.sheet, {}
        for at, (symbol, each) in enumerate(texts.items()):
            for row, text in enumerate([each.name, *(labels := each.labels or ())]):
                sheet.write_string(row, at, text, None if row else self.bold)
            ranges[symbol] = f"labels!{_cell(1, at, True)}:{_cell(len(labels), at, True)}"
        return ranges

    def add(self, formula: Formula) -> None:
        constants = self._add_constants(formula)
        example = {symbol: each.example for symbol, each in formula.inputs.items()}
        if not formula.starts:
            rows = max(min(FREE_ROWS, MOST_CELLS // len(formula.constants)), 5)
            for values in [*formula.compute([example]), *[{}] * (rows - 1)]:
                self._add_row(formula, constants, values, first=True)
        for start in formula.starts:
            self._add_start(formula, start)
            last = {k: v for k, v in start.values.items() if k in example and not pd.isna(v)}
            shown = [example | last] * (1 if example else len(start.periods))
            computed = formula.compute(shown, start)
            for step, period in enumerate(start.periods[1:]):
                self._place(start, period)
                self._add_row(formula, constants, next(computed, {}), first=not step)
            self.row += 1

    def _add_constants(self, formula: Formula) -> dict[str, str]:
        terms, cells = {each.symbol: each for each in formula.coefficients}, {}
        group = formula.starts[0].group if formula.symbolic and formula.starts else None
        for symbol in sorted(formula.constants, key=lambda symbol: symbol not in terms):
            term, row = terms.get(symbol), self.constant_row
            owner = group if term is None or term.label is None else term.label
            for at, cell in enumerate(
                [term.term if term else "label", formula.constants[symbol], owner]
            ):
                _write(self.constants, row, at, cell)
            cells[symbol], self.constant_row = f"constants!{_cell(row, 1, True)}", row + 1
        return cells

    def _place(self, start: Start, period: str | int) -> None:
        for symbol, cell in (("#group", start.group), ("#time", period)):
            if symbol in self.columns:
                _write(self.sheet, self.row, self.columns[symbol], cell)

    def _add_start(self, formula: Formula, start: Start) -> None:
        self._place(start, start.periods[0])
        remembered = {*formula.inputs, *PREVIOUS.findall(" ".join(formula.lines.values()))}
        for symbol in sorted(remembered & start.values.keys()):
            if pd.isna(value := start.values[symbol]):
                self.sheet.write_formula(
                    self.row, self.columns[symbol], "=NA()", self.number, "#N/A"
                )
            else:
                _write(self.sheet, self.row, self.columns[symbol], value, self.grey)
        self.row += 1

    def _add_row(
        self, formula: Formula, constants: dict[str, str], values: Values, first: bool
    ) -> None:
        """`values` are shown by programs that do not compute. A row without them is left empty."""
        sheet, row, columns = self.sheet, self.row, self.columns

        def cell(symbol: str, back: int = 0) -> str:
            return constants.get(symbol) or _cell(row - back, columns[symbol])

        checks = ["TRUE" if first else cell("#ready", 1)]
        for symbol, each in formula.inputs.items():
            look = self.text if each.labels else self.number
            _write(sheet, row, columns[symbol], values.get(symbol), look)
            if each.labels:
                checks.append(f"SUMPRODUCT(--EXACT({cell(symbol)},{self.labels[symbol]}))>0")
                choice = {"validate": "list", "source": f"={self.labels[symbol]}"}
                sheet.data_validation(row, columns[symbol], row, columns[symbol], choice)
        numbers = sorted(columns[symbol] for symbol, x in formula.inputs.items() if not x.labels)
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
            own = [column for _, column in run]
            checks.append(f"COUNT({_cell(row, own[0])}:{_cell(row, own[-1])})={len(own)}")
        sheet.write_formula(
            row, columns["#ready"], f"=AND({','.join(checks)})", self.grey, bool(values)
        )
        for symbol, line in formula.lines.items():
            text = _spreadsheet(ast.parse(line, mode="eval").body, cell)
            look = self.bold if symbol in formula.outputs.values() else self.grey
            shown = values.get(symbol, "")
            shown = "#N/A" if pd.isna(shown) or shown in (float("inf"), -float("inf")) else shown
            sheet.write_formula(
                row, columns[symbol], f'=IF({cell("#ready")},{text},"")', look, shown
            )
        self.row += 1


def _instruction(formula: Formula, inputs: object) -> Message:
    if not inputs:
        return Message("This model needs no inputs. Each row is its prediction for that period.")
    if formula.starts:
        return Message(
            "Type each period's inputs into the yellow cells, and leave no period out. The grey "
            "row is the last period that the model learnt from. This sheet does not check ranges."
        )
    return Message(
        "Type all the inputs of a row into its yellow cells, and the prediction appears. The first "
        "row is an example. This sheet does not check ranges."
    )


def _cell(row: int, column: int, fixed: bool = False) -> str:
    from xlsxwriter.utility import xl_rowcol_to_cell

    return xl_rowcol_to_cell(row, column, fixed, fixed)


def _write(sheet: Any, row: int, column: int, value: Any, look: Any = None) -> None:
    """Text stays text, even if it begins with =."""
    if value is None:
        sheet.write_blank(row, column, None, look)
    elif isinstance(value, str):
        sheet.write_string(row, column, value, look)
    else:
        sheet.write_number(row, column, value, look)


def _spreadsheet(node: ast.expr, cell: Callable[..., str]) -> str:
    """Python arithmetic in a spreadsheet's notation, where a minus sign binds before a power.

    >>> _spreadsheet(ast.parse("-a ** 2 - (a - b) * log(a)", mode="eval").body, str.upper)
    '(-(A^2))-(A-B)*LN(A)'
    """

    def inner(part: ast.expr, bare: tuple[type, ...] = ()) -> str:
        text = _spreadsheet(part, cell)
        return (
            f"({text})" if isinstance(part, ast.BinOp) and not isinstance(part.op, bare) else text
        )

    match node:
        case ast.Constant(value):
            return repr(value)
        case ast.Name(symbol):
            return cell(symbol)
        case ast.Call(ast.Name("previous"), [ast.Name(symbol)]):
            return cell(symbol, 1)
        case ast.Call(ast.Name(function), arguments) if function in _FUNCTIONS:
            return f"{_FUNCTIONS[function]}({','.join(_spreadsheet(x, cell) for x in arguments)})"
        case ast.Compare(left, [ast.Eq()], [ast.Name(symbol)]) if symbol.startswith("label_"):
            return f"EXACT({inner(left)},{cell(symbol)})"
        case ast.Compare(left, [ast.Eq()], [right]):
            return f"({inner(left)}={inner(right)})"
        case ast.UnaryOp(ast.USub(), operand):
            return f"(-{inner(operand)})"
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            tighter: tuple[type, ...] = (ast.Mult, ast.Div, ast.Pow)
            if isinstance(operator, ast.Add | ast.Sub):
                sides = inner(left, (*tighter, ast.Add, ast.Sub)), inner(right, tighter)
            else:
                sides = inner(left, () if isinstance(operator, ast.Pow) else tighter), inner(right)
            return _OPERATORS[type(operator)].join(sides)
    raise ValueError(f"a model's equation cannot hold {ast.unparse(node)!r}")
