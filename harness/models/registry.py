"""Finds models and tuners. Built-ins arrive through the same entry points as plugins."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import InputError, unknown
from harness.models.adapter import Model
from harness.models.provenance import plugin_digest, run_plugin_file
from harness.tuning.tuner import Tuner


@dataclass
class Registry:
    """Every `Model` and `Tuner` that a loaded module holds at its top level, by name."""

    models: dict[str, Model] = field(default_factory=dict)
    tuners: dict[str, Tuner] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # broken plugins and refused names
    _origins: dict[int, tuple[str, str]] = field(default_factory=dict)

    @classmethod
    def load(cls, plugins: Iterable[Path] = ()) -> "Registry":
        registry, installed = cls(), entry_points()
        points = [
            *installed.select(group="harness.models"),
            *installed.select(group="harness.tuners"),
        ]
        for point in sorted(points, key=lambda point: not point.module.startswith("harness.")):
            origin = "built-in" if point.module.startswith("harness.") else point.value
            registry._add(origin, point.load, point.module)
        for path in dict.fromkeys(Path(path).resolve() for path in plugins):
            if not path.is_file():
                raise InputError(f"The plugin file {path} does not exist.")
            module = f"harness_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
            registry._add(path.name, partial(run_plugin_file, path, module), module)
        return registry

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise self._unknown("model", name, self.models)
        return self.models[name]

    def tuner(self, name: str) -> Tuner:
        if name not in self.tuners:
            raise self._unknown("tuner", name, self.tuners)
        return self.tuners[name]

    def origin(self, item: Model | Tuner) -> str:
        """'built-in', or the plugin that it came from."""
        return self._origins[id(item)][0]

    def digest(self, item: Model | Tuner) -> str | None:
        """A digest of a plugin's code; empty for a built-in, None for a stranger."""
        return self._origins[id(item)][1] if id(item) in self._origins else None

    def _unknown(self, kind: str, name: str, known: Iterable[str]) -> InputError:
        return InputError(" ".join([str(unknown(kind, name, known)), *self.problems]))

    def _add(self, origin: str, load: Callable[[], Any], module: str) -> None:
        try:
            loaded = load()
        except (Exception, SystemExit) as error:  # other people's code: name it, and carry on
            self.problems.append(
                f"The plugin {origin} is broken and was left out: {type(error).__name__}: {error}."
            )
            return
        held = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
        items = [item for item in held if isinstance(item, Model | Tuner)]
        if not items:
            self.problems.append(f"The plugin {origin} defines no Model or Tuner at its top level.")
        digest = "" if origin == "built-in" else plugin_digest(sys.modules[module])
        for item in items:
            shelf: dict[str, Any] = self.models if isinstance(item, Model) else self.tuners
            first = shelf.setdefault(item.name, item)
            self._origins.setdefault(id(first), (origin, digest))
            if first is not item:
                self.problems.append(
                    f"The plugin {origin} defines {item.name!r}, a name that is taken "
                    f"({self.origin(first)}). It was left out; rename it."
                )
