"""`harness export`: a manuscript, its figures and tables, and the files to rerun it."""

import json
import warnings
from collections.abc import Iterable
from pathlib import Path, PurePosixPath, PureWindowsPath
from shlex import quote
from typing import Any

import tomli_w

from harness.commands import options_of
from harness.commands.experiment_file import (
    EXPERIMENT,
    INPUTS,
    NEEDS,
    Needs,
    experiment_file,
    file_digest,
)
from harness.data import catalogue
from harness.data.user_files import user_path
from harness.errors import InputError
from harness.messages import Message
from harness.outputs import files
from harness.outputs.language import language, say, speaking
from harness.results import Results
from harness.results.run import StudyRecord
from harness.settings import RUNNING, Settings

RERUN = "rerun"
_EXPECTED = ("leaderboard.csv", "forecast.csv", "totals.csv", "audit.csv", "scores.csv")
_NOT_COMPUTING = ("python", "model-harness", "mlflow", "matplotlib")


def export(
    results: Results | Path | str,
    out: Path | str,
    models: Iterable[str] | str | None = None,
    lang: str | None = None,
) -> Path:
    """Write the files for a manuscript into the folder `out`, and return that folder.

    `results` may be a results folder. `models` chooses who is shown. `lang` is by default the
    run's. A warning says what the export lacks, if anything.
    """
    from harness.outputs.export import manuscript

    if not isinstance(results, Results | Path | str):
        raise InputError(f"The results cannot be a {type(results).__name__}. Name their folder.")
    stored = files.load_results(results.path or "" if isinstance(results, Results) else results)
    asked = Settings.of({"out": out, "lang": lang or stored.run["settings"]["lang"]})
    if not out or user_path(out).resolve() == stored.path:
        raise InputError("An export needs a folder of its own. Name another with --out.")
    key = f"export of {stored.run['key']}"
    folder = files.claim(asked.out, "", key, ["manuscript.docx", f"{RERUN}/{EXPERIMENT}"])
    with speaking(asked.lang):
        rerun = _Bundle(stored)
        contents = manuscript.files(stored, models) | _formulas(stored) | rerun.files()
        files.write_export(folder, key, contents)
        for text in [*rerun.lacks, *_untranslated(stored)]:
            warnings.warn(say(text), stacklevel=2)
    return folder


def _formulas(results: Results) -> dict[str, bytes]:
    """The files that an explanation names."""
    assert results.path is not None
    found = (each["formula"] for each in results.run.get("explanations", {}).values())
    names = [name for each in found if each for name in (each["text"], each["workbook"])]
    return _copies(results.path, names)


def _untranslated(results: Results) -> list[Message]:
    if language() == "en" or results.run.get("messages"):
        return []
    return [
        Message(
            "An earlier release wrote these results, so their findings and notes stay in English. "
            "To have them translated, run the command again."
        )
    ]


class _Bundle:
    """The results' experiment file and inputs, with whatever was too large to copy at the time."""

    def __init__(self, results: Results) -> None:
        assert results.path is not None
        self.results, self.folder = results, results.path
        self.contents: dict[str, bytes] = {}
        self.lacks: list[Message] = []
        self.packages = {
            name.removesuffix("-cpu"): version  # the same code, and built for more systems
            for name, version in results.run["versions"].items()
            if name not in _NOT_COMPUTING
        }

    def files(self) -> dict[str, bytes]:
        listed = self.results.run["files"]
        for name in (
            name for name in listed if name == EXPERIMENT or name.startswith(INPUTS + "/")
        ):
            self._copy(name)
        if EXPERIMENT not in self.contents:
            self._from_settings()
        for name in [name for name in self.contents if name.endswith(NEEDS)]:
            self._supply(name.removesuffix(NEEDS), json.loads(self.contents.pop(name)))
        for name in [name for name in self.contents if Path(name).name == EXPERIMENT]:
            self._built_ins(self.contents[name])
        self.contents |= {f"expected/{k}": v for k, v in _copies(self.folder, _EXPECTED).items()}
        self.contents |= {"requirements.txt": self._requirements(), "README.md": self._read_me()}
        return {f"{RERUN}/{name}": content for name, content in self.contents.items()}

    def _copy(self, name: str) -> None:
        self.contents |= _copies(self.folder, [name])
        if name not in self.contents:
            self.lacks.append(Message("The results folder has lost {file}.", file=name))
            return
        if files.was_edited(self.folder, name, self.contents[name]):
            self.lacks.append(
                Message(
                    "{file} was edited after the run, so a rerun may give other numbers.", file=name
                )
            )

    def _supply(self, home: str, needs: Needs) -> None:
        """`home` is the folder of the experiment file: in a suite, each data set has its own."""
        self.packages |= {name.lower(): version for name, version in needs["packages"].items()}
        self._lack_objects(needs["objects"])
        for number, (path, digest) in enumerate(needs["files"].items(), 1):
            place = f"{INPUTS}/large-{number}/{_base_name(path)}"
            if digest and file_digest(Path(path)) == digest:
                self.contents[home + place] = Path(path).read_bytes()
            else:
                self._lack_file(home + place)
            if text := self.contents.get(home + EXPERIMENT):
                self.contents[home + EXPERIMENT] = text.replace(_quoted(path), _quoted(place))

    def _built_ins(self, experiment: bytes) -> None:
        """Copies to read. The experiment names the data set, whose card describes its columns."""
        for card in catalogue.cards():
            if _quoted(card.name) not in experiment:
                continue
            if card.download:
                self.lacks.append(
                    Message(
                        "The data set {name} is not ours to pass on. The rerun downloads it: {url}",
                        name=card.name,
                        url=card.download["url"],
                    )
                )
            else:
                self.contents[f"data/{card.name}.csv"] = card.table.read_bytes()

    def _from_settings(self) -> None:
        """Format 1 kept the settings, but neither an experiment file nor the inputs."""
        results, listed = self.results, {}
        self.lacks.append(
            Message(
                "The results hold no experiment file, so this one was made from the stored "
                "settings. It lacks any setting that applied to one of several files alone."
            )
        )
        if results.command != "suite":
            self._experiment("", results.command, results.studies[0])
            return
        for number, (name, study) in enumerate(results.run["datasets"].items(), 1):
            self._experiment(f"{INPUTS}/{number}/", "bench", study)
            listed[name] = f"{INPUTS}/{number}/{EXPERIMENT}"
        self.contents[EXPERIMENT] = experiment_file("suite", {"datasets": listed}, [])

    def _experiment(self, home: str, command: str, study: StudyRecord) -> None:
        stored, usual = self.results.run["settings"], Settings().record()
        kept = options_of(command) - (RUNNING - {"plugins"})
        settings = {k: v for k, v in stored.items() if k in kept and v != usual[k]}
        if command != "duel" and "models" not in settings:  # the usual line-up changes over time
            names = self.results.leaderboard["model"].str.partition("+")[0].unique()
            settings["models"] = [name for name in names if name not in stored["variants"]]

        def missing(path: str) -> str:
            self._lack_file(home + (place := f"{INPUTS}/{_base_name(path)}"))
            return place

        if "plugins" in settings:
            settings["plugins"] = [missing(path) for path in settings["plugins"]]
        for name in ("future", "scenarios"):
            if isinstance(path := settings.get(name), str) and (
                Path(path).suffix or name == "future"
            ):
                settings[name] = missing(path)
        name = study["dataset"]["name"]
        is_built_in = name in catalogue.names() and study["dataset"]["title"]  # a file has no title
        source = name if is_built_in else missing(f"{name}.csv")
        content = {"source": source} | _without_none(settings)
        self.contents[home + EXPERIMENT] = experiment_file(command, content, [])

    def _lack_file(self, place: str) -> None:
        self.lacks.append(
            Message(
                "An input is missing, or has changed since the run. Put the file that was used at "
                "{place}, or correct its name in the experiment file.",
                place=f"{RERUN}/{place}",
            )
        )

    def _lack_objects(self, names: list[str]) -> None:
        if names:
            self.lacks.append(
                Message(
                    "An experiment file cannot hold Python objects: {names:99}. Put them in a "
                    "plugin and run the command again, or give the reviewer your script.",
                    names=list(dict.fromkeys(names)),
                )
            )

    def _requirements(self) -> bytes:
        """A label such as +cpu names a build that the usual package index lacks."""
        pins = [f"{name}=={version.partition('+')[0]}" for name, version in self.packages.items()]
        versions = self.results.run["versions"]
        heading = (
            f"# Python {versions.get('python')}, model-harness {versions.get('model-harness')}"
        )
        return "\n".join([heading, *sorted(pins), ""]).encode()

    def _read_me(self) -> bytes:
        run = self.results.run
        commands = [
            "pip install -r requirements.txt",
            f"harness {run['command']} {EXPERIMENT} --no-tracking --out again",
            *(f"harness explain again --model {quote(m)}" for m in run.get("explanations", {})),
        ]
        blocks = [
            "# " + say(Message("How to get these results again")),
            say(
                Message(
                    "Use Python {python}, and install version {version} of model-harness from its "
                    "folder, wheel or git address. Then run these commands in this folder:",
                    python=run["versions"].get("python"),
                    version=run["versions"].get("model-harness"),
                )
            ),
            "\n".join(["```", *commands, "```"]),
            say(
                Message(
                    "Compare the new tables with those in expected/. Only the running times should "
                    "differ, and on another kind of processor perhaps the last digits."
                )
            ),
        ]
        if any(name.endswith(".py") for name in self.contents):
            blocks.append(
                say(Message("The plugins in inputs/ are Python code, which will be run."))
            )
        if self.lacks:
            blocks.append("## " + say(Message("What this folder lacks")))
            blocks.append("\n".join(f"- {say(text)}" for text in dict.fromkeys(self.lacks)))
        return ("\n\n".join(blocks) + "\n").encode("utf-8", "backslashreplace")


def _copies(folder: Path, names: Iterable[str]) -> dict[str, bytes]:
    """Those that exist. Results from someone else must not bring in files from outside them."""
    paths = {name: (folder / name).resolve() for name in names}
    return {
        name: path.read_bytes()
        for name, path in paths.items()
        if not Path(name).anchor
        and ".." not in Path(name).parts
        and path.is_relative_to(folder)
        and path.is_file()
    }


def _base_name(path: str) -> str:
    """The results may come from another operating system."""
    return PurePosixPath(PureWindowsPath(path).name).name or "input"


def _quoted(text: str) -> bytes:
    return (
        tomli_w.dumps({"a": text}).partition("= ")[2].rstrip().encode("utf-8", "backslashreplace")
    )


def _without_none(value: Any) -> Any:
    """TOML has no None, so the text "null" stands for it."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_none(item) for item in value]
    return "null" if value is None else value
