"""The command line. It parses and prints; the options themselves are defined in `Settings`."""

import argparse
import gc
import io
import json
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, get_args

import harness
from harness.commands import COMMANDS, options_of
from harness.errors import InputError, unknown

_SOURCE = "a built-in data set's name, a table file, or an experiment file (.toml)"
# The options that may be repeated: their flags, and how many values each use takes
_REPEATED: dict[str, tuple[str, Any]] = {
    "plugins": ("--plugin", 1),
    "where": ("--where", 1),
    "params": ("--param", "+"),
    "growth": ("--growth", "+"),
    "signs": ("--signs", "+"),
}
_FILE_ONLY = {"variants"}  # too large for a command line


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def print_help(self, file: Any = None) -> None:
        _print(partial(super().print_help, file))


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0 when done, 1 if a model failed or timed out, 2 for bad input or usage."""
    gc.set_threshold(500_000)  # collecting during large imports costs a fifth of their time
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads would spin on the workers' cores
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for terminals that cannot show every name
    try:
        status = run(sys.argv[1:] if argv is None else argv)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes from the finished folds.", file=sys.stderr)
        status = 130
    gc.freeze()  # nothing is worth collecting on the way out
    sys.exit(status)


def run(argv: Sequence[str]) -> int:
    if not argv or argv[0].startswith("-"):
        return _overview(argv)
    if argv[0] not in COMMANDS:
        raise unknown("command", argv[0], COMMANDS)
    _start_ahead(command := argv[0], argv[1:])
    options = _parse(command, argv[1:])
    if command == "ui":
        from harness.commands.ui import ui

        ui(**options)
        return 0
    show, status = _carry_out(command, options)
    _print(show)
    return status


def _carry_out(command: str, options: dict[str, Any]) -> tuple[Callable[[], None], int]:
    """Do the work. Returns what prints the answer, and the exit status."""
    if command == "inspect":
        as_csv, found = options.pop("csv", False), harness.inspect(**options)
        return partial(_print_csv, found.frame) if as_csv else partial(print, found), 0
    if command == "predict":
        rows = harness.predict(options.pop("results"), options.pop("file"), **options)
        return partial(_print_csv, rows), 0
    if command == "export":
        return partial(print, harness.export(**options) / "manuscript.docx"), 0
    from harness.outputs import console

    if command in ("models", "tuners", "datasets"):
        return partial(console.show_rows, getattr(harness, f"list_{command}")(**options)), 0
    if command == "explain":
        return partial(console.show, harness.explain(**options)), 0
    if command == "check-model":
        checks = harness.check_model(**options)
        return partial(console.show_rows, list(checks)), int(not checks.passed)
    results = getattr(harness, command)(options.pop("source"), **options)
    return partial(console.show, results), int(results.failed)


def _print(show: Callable[[], None]) -> None:
    """A reader that has seen enough, as `head` has, is no error."""
    try:
        show()
        sys.stdout.flush()
    except (BrokenPipeError, SystemExit):  # rich turns the first into the second
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _start_ahead(command: str, argv: Sequence[str]) -> None:
    """Give the other cores work before this process imports anything. Nothing is checked yet."""
    from harness.outputs import parallel

    def value(flag: str) -> str:
        return words[words.index(flag) + 1] if flag in words[:-1] else ""

    words = [part for word in argv for part in word.split("=", 1)]
    jobs = int(value("--jobs")) if re.fullmatch("[0-9]{1,3}", value("--jobs")) else None
    parallel.allow(jobs)
    if "jobs" not in options_of(command) or {"-h", "--help"} & set(words):
        return
    if "--scheduler" not in words:
        from harness.engine import workers
        from harness.models import likely_models

        named = [name for name in value("--models").split(",") if name]
        workers.start_ahead(jobs, likely_models(command, named))
    if "--no-tracking" not in words:
        from harness.outputs.tracking import tracker

        tracker.start_ahead()


def _overview(argv: Sequence[str]) -> int:
    if "--version" in argv:
        from importlib.metadata import version

        _print(partial(print, f"harness {version('model-harness')}"))
        return 0
    jobs = "\n".join(f"  {name:<12} {each.job}" for name, each in COMMANDS.items())
    text = (
        "usage: harness COMMAND [OPTIONS]\n\n"
        "Compare models on small tables, and forecast from them, without leaks.\n\n"
        f"commands:\n{jobs}\n\n"
        "`harness COMMAND --help` lists a command's options. Try: harness bench anhui_iswg"
    )
    _print(partial(print, text))
    return 0 if set(argv) & {"-h", "--help"} else 2


def _parse(command: str, argv: Sequence[str]) -> dict[str, Any]:
    job, groups, examples = COMMANDS[command]
    prog = f"harness {command}"
    parser = _Parser(
        prog=prog,
        description=f"{job[0].upper()}{job[1:]}.",
        epilog="\n  ".join(["examples:", *(f"{prog} {e}" for e in examples)]) if examples else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    _add_arguments(parser, command)
    parser.usage = " ".join(parser.format_usage().split()[1:]).replace("[-h]", "[OPTIONS]")
    flags = []
    for heading, names in groups.items():
        group = parser.add_argument_group(heading)
        flags += [_add_setting(group, name) for name in names.split() if name not in _FILE_ONLY]
    parsed, extra = parser.parse_known_args(_attached(argv, flags))
    if extra:
        raise unknown(f"option of `harness {command}`", extra[0].partition("=")[0], flags)
    options = vars(parsed)
    if "params" in options:
        options["params"] = _nested(options["params"])
    return options


def _attached(argv: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Tie a value such as -99,-999 to its option: argparse would take it for an option itself."""
    words: list[str] = []
    for word in argv:
        if words and words[-1] in flags and re.match(r"-[^-a-zA-Z]|---", word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def _add_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    if command in ("predict", "explain"):
        parser.add_argument("results", metavar="RESULTS", help="a bench's results folder")
        if command == "predict":
            parser.add_argument("file", metavar="FILE", help="a table of the rows to score")
        parser.add_argument(
            "--model", metavar="NAME", help="which saved model (default: the recommended one)"
        )
    elif command == "export":
        parser.add_argument("results", metavar="RESULTS", help="any command's results folder")
        parser.add_argument("--out", metavar="DIR", required=True, help="the folder to write")
        parser.add_argument("--models", metavar="A,B", help="show only these models")
    elif command == "check-model":
        parser.add_argument("name", metavar="NAME", help="the model")
    elif command == "ui":
        parser.add_argument("--port", type=int, help="the port on 127.0.0.1 (5000)")
    elif "columns" in COMMANDS[command].options:
        several = "+" if command == "suite" else None
        parser.add_argument("source", metavar="SOURCE", nargs=several, help=_SOURCE)
    if command == "inspect":
        parser.add_argument("--csv", action="store_true", help="print the cleaned table alone")


def _add_setting(group: Any, name: str) -> str:
    from harness.settings import Settings

    field, flag = Settings.model_fields[name], f"--{name.replace('_', '-')}"
    shared: dict[str, Any] = {"dest": name, "help": str(field.description).replace("%", "%%")}
    if field.annotation is bool:
        flag = f"--no-{name}" if field.default else flag
        group.add_argument(flag, action="store_const", const=not field.default, **shared)
        return flag
    shared["metavar"] = field.title or f"{{{','.join(_choices(field.annotation))}}}"
    if name in _REPEATED:
        flag, count = _REPEATED[name]
        shared |= {"action": "extend", "nargs": count}
    group.add_argument(flag, **shared)
    return flag


def _choices(annotation: Any) -> list[str]:
    """The texts in a `Literal`, which may be optional."""
    if isinstance(annotation, str):
        return [annotation]
    return [choice for each in get_args(annotation) for choice in _choices(each)]


def _nested(items: Sequence[str]) -> dict[str, dict[str, Any]]:
    """`--param bp.hidden=5` and the like, whose values are JSON or else text."""
    params: dict[str, dict[str, Any]] = {}
    for item in items:
        key, _, text = item.partition("=")
        model, _, name = key.rpartition(".")
        if not (model and name and text):
            raise InputError(f"--param cannot be {item!r}: write MODEL.NAME=VALUE, as bp.hidden=5.")
        params.setdefault(model, {})[name] = text
        with suppress(ValueError):
            params[model][name] = json.loads(text)
    return params


def _print_csv(frame: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(frame.to_csv(index=False, lineterminator="\n").encode())
