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
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import harness
from harness.errors import InputError, unknown

_READING = "sheet encoding decimal dates missing where"
_ROLES = f"{_READING} target time group sample features drop threshold task focus train_until signs"
_FOLDS = "select gra_scaling lags form drivers driver_model cv folds inner_folds repeats horizon"
_RUNNING = "jobs timeout scheduler plugins out cache tracking upload_rows progress"
_COMPARING = f"{_ROLES} {_FOLDS} metric alpha models params budget seed seeds {_RUNNING}"

# Each command's job, and the settings that it takes as options.
COMMANDS = {
    "bench": ("compare models under one protocol", f"{_COMPARING} coverage"),
    "duel": ("set tuners against each other at exactly equal budgets", f"{_COMPARING} tuners"),
    "audit": ("show how far a paper-style evaluation flatters each model", _COMPARING),
    "suite": ("rank models across many data sets", _COMPARING),
    "forecast": (
        "forecast the future, with intervals",
        f"{_COMPARING} until future scenarios growth coverage",
    ),
    "predict": ("score new rows with a saved model", f"{_READING} coverage plugins"),
    "inspect": ("show how a file was read", f"{_ROLES} {_FOLDS} seed"),
    "models": ("list the models", "plugins"),
    "tuners": ("list the tuners", "plugins"),
    "datasets": ("list the built-in data sets", ""),
    "check-model": ("run the conformance checks on a model", "plugins"),
    "ui": ("browse the runs in the MLflow UI", ""),
}
_SOURCE = "a built-in data set's name, a table file, or an experiment file (.toml)"
_REPEATED = {
    "plugins": "--plugin",
    "params": "--param",
    "growth": "--growth",
    "signs": "--signs",
    "where": "--where",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0 when done, 1 if a model failed or timed out, 2 for bad input or usage."""
    gc.set_threshold(100_000)  # collecting during large imports costs a fifth of their time
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads would spin on the workers' cores
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for terminals that cannot show every name
    try:
        status = run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        print("\nInterrupted. The same command resumes from the finished folds.", file=sys.stderr)
        status = 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    if workers := sys.modules.get("harness.engine.workers"):
        workers.stop_idle()
    gc.freeze()  # nothing is worth collecting on the way out
    sys.exit(status)


def run(argv: Sequence[str]) -> int:
    if not argv or argv[0].startswith("-"):
        return _overview(argv)
    if argv[0] not in COMMANDS:
        raise unknown("command", argv[0], COMMANDS)
    command, options = argv[0], _parse(argv[0], argv[1:])
    if command == "ui":
        from harness.commands.ui import ui

        ui(**options)
    elif command == "inspect":
        as_csv, found = options.pop("csv", False), harness.inspect(**options)
        _print_csv(found.frame) if as_csv else print(found)
    elif command == "predict":
        _print_csv(harness.predict(options.pop("results"), options.pop("file"), **options))
    else:
        return _show(command, options)
    return 0


def _show(command: str, options: dict[str, Any]) -> int:
    from harness.outputs import console

    if command in ("models", "tuners", "datasets"):
        console.show_rows(getattr(harness, f"list_{command}")(**options))
        return 0
    if command == "check-model":
        checks = harness.check_model(**options)
        console.show_rows(list(checks))
        return int(not checks.passed)
    _start_ahead(options)
    results = getattr(harness, command)(options.pop("source"), **options)
    console.show(results)
    return int(results.failed)


def _start_ahead(options: dict[str, Any]) -> None:
    """Give the other cores work while this process imports pandas: the longest start-up first."""
    if options.get("tracking", True):
        from harness.outputs.tracking import tracker

        tracker.start_ahead()
    elif not options.get("scheduler"):
        from harness.engine import workers

        workers.start_ahead(1 if options.get("jobs") == "1" else 2)


def _overview(argv: Sequence[str]) -> int:
    if "--version" in argv:
        from importlib.metadata import version

        print(f"harness {version('model-harness')}")
        return 0
    jobs = "\n".join(f"  {name:<12} {job}" for name, (job, _) in COMMANDS.items())
    print(
        "usage: harness COMMAND [OPTIONS]\n\n"
        "Compare models on small tables, and forecast from them, without leaks.\n\n"
        f"commands:\n{jobs}\n\n"
        "`harness COMMAND --help` lists a command's options. Try: harness bench anhui_iswg"
    )
    return 0 if set(argv) & {"-h", "--help"} else 2


def _parse(command: str, argv: Sequence[str]) -> dict[str, Any]:
    job, names = COMMANDS[command]
    parser = _Parser(
        prog=f"harness {command}",
        description=f"{job.capitalize()}. Lists are comma-separated.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    _add_arguments(parser, command)
    flags = [_add_setting(parser, name) for name in names.split()]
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
    if command == "predict":
        parser.add_argument("results", metavar="RESULTS", help="a bench's results folder")
        parser.add_argument("file", metavar="FILE", help="a table of the rows to score")
        parser.add_argument("--model", metavar="NAME", help="which saved model (the best)")
    elif command == "check-model":
        parser.add_argument("name", metavar="NAME", help="the model")
    elif command == "ui":
        parser.add_argument("--port", type=int, help="the port on 127.0.0.1 (5000)")
    elif "target" in COMMANDS[command][1]:
        several = "+" if command == "suite" else None
        parser.add_argument("source", metavar="SOURCE", nargs=several, help=_SOURCE)
    if command == "inspect":
        parser.add_argument("--csv", action="store_true", help="print the cleaned table alone")


def _add_setting(parser: argparse.ArgumentParser, name: str) -> str:
    from harness.settings import Settings

    field, flag = Settings.model_fields[name], f"--{name.replace('_', '-')}"
    shared: dict[str, Any] = {"dest": name, "help": str(field.description).replace("%", "%%")}
    if field.default is False:
        parser.add_argument(flag, action="store_true", **shared)
    elif field.annotation is bool:
        parser.add_argument(flag := f"--no-{name}", action="store_false", **shared)
    elif name in _REPEATED:
        count = 1 if name in ("plugins", "where") else "+"
        parser.add_argument(flag := _REPEATED[name], action="extend", nargs=count, **shared)
    else:
        parser.add_argument(flag, **shared)
    return flag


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
