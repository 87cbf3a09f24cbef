"""Finds models and tuners. Built-ins arrive through the same entry points as plugins."""

import hashlib
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from harness.errors import InputError, unknown
from harness.messages import Message
from harness.models import RESERVED
from harness.models.adapter import Model
from harness.models.provenance import is_users, plugin_digest
from harness.tuning.tuner import Tuner

BUILT_IN = "built-in"


@dataclass
class Registry:
    """Every `Model` and `Tuner` that a loaded module holds at its top level, by name."""

    models: dict[str, Model] = field(default_factory=dict)
    tuners: dict[str, Tuner] = field(default_factory=dict)
    problems: list[Message] = field(default_factory=list)  # broken plugins and clashing names
    built_in: dict[str, Model] = field(default_factory=dict)  # even those that a plugin displaced
    _origins: dict[int, tuple[str, str]] = field(default_factory=dict)

    @classmethod
    def load(cls, plugins: Iterable[Path] = (), installed: bool = True) -> "Registry":
        """The built-ins, the plugins that are installed unless `installed` is off, and these."""
        registry, found = cls(), entry_points()
        points = [*found.select(group="harness.models"), *found.select(group="harness.tuners")]
        for point in sorted(points, key=lambda point: not point.module.startswith("harness.")):
            origin = BUILT_IN if point.module.startswith("harness.") else point.value
            if installed or origin == BUILT_IN:
                registry._add(origin, point.load, point.module)
        for path in dict.fromkeys(Path(path).resolve() for path in plugins):
            if not path.is_file():
                raise InputError(f"The plugin file {path} does not exist.")
            module = f"harness_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
            registry._add(path.name, partial(_run_plugin_file, path, module), module)
        return registry

    def find(self, name: str) -> Model | None:
        """A model by its name, or by a name from papers however that is punctuated: GM(1,1)."""
        by_letters = {
            _letters(each): model
            for model in reversed(self.models.values())
            for each in (*model.lineage.aliases, model.name)
        }
        return self.models.get(name) or by_letters.get(_letters(name))

    def model(self, name: str) -> Model:
        if (found := self.find(name)) is None:
            raise self._unknown("model", name, self.models)
        return found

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
                Message(
                    "The plugin {plugin} is broken and was left out: {error}.",
                    plugin=origin,
                    error=f"{type(error).__name__}: {error}",
                )
            )
            return
        held = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
        items = [item for item in held if isinstance(item, Model | Tuner)]
        if not items:
            self.problems.append(
                Message(
                    "The plugin {plugin} has no Model or Tuner at its top level.", plugin=origin
                )
            )
        digest = "" if origin == BUILT_IN else plugin_digest(sys.modules[module])
        for item in items:
            if id(item) not in self._origins:  # a plugin may import a built-in to build on it
                self._origins[id(item)] = (origin, digest)
                self._shelve(item, origin)

    def _shelve(self, item: Model | Tuner, origin: str) -> None:
        shelf: dict[str, Any] = self.models if isinstance(item, Model) else self.tuners
        first = shelf.setdefault(item.name, item)
        if origin == BUILT_IN and isinstance(item, Model):
            self.built_in[item.name] = item
        if first is item:
            return
        if self.origin(first) == BUILT_IN and item.name not in RESERVED:
            shelf[item.name] = item
            note = Message(
                "The plugin {plugin} defines '{name}'. It is used instead of the built-in one.",
                plugin=origin,
                name=item.name,
            )
        else:
            note = Message(
                "The plugin {plugin} defines '{name}', a name that is taken ({owner}). "
                "It was left out. Give it another name.",
                plugin=origin,
                name=item.name,
                owner=self.origin(first),
            )
        self.problems.append(note)


def _run_plugin_file(path: Path, name: str) -> ModuleType:
    """Run a plugin afresh. It and the modules beside it travel to workers by value."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    cloudpickle.register_pickle_by_value(module)
    before = set(sys.modules)
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
        for imported in set(sys.modules) - before:
            file = Path(getattr(sys.modules[imported], "__file__", None) or "")
            if is_users(file) and file.is_relative_to(path.parent):
                del sys.modules[imported]  # cloudpickle sends what it cannot import by value
    return module


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
