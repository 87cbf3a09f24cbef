"""`harness models`, `tuners` and `datasets`: what is available, as lists of records."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.models.registry import Registry

Plugins = Iterable[str | Path] | str | Path


def list_models(plugins: Plugins = ()) -> list[dict[str, Any]]:
    """Every model, the plugins' included."""
    registry = _registry(plugins)
    return [
        {
            "name": model.name,
            "tasks": list(model.tasks),
            "kind": "series" if model.series else "table",
            "tuner": model.tuner if model.space else "none",
            "from": registry.origin(model),
            "summary": model.summary,
        }
        for _, model in sorted(registry.models.items())
    ]


def list_tuners(plugins: Plugins = ()) -> list[dict[str, Any]]:
    """Every tuner, the plugins' included."""
    registry = _registry(plugins)
    return [
        {
            "name": tuner.name,
            "family": tuner.family,
            "from": registry.origin(tuner),
            "summary": tuner.summary,
        }
        for _, tuner in sorted(registry.tuners.items())
    ]


def list_datasets() -> list[dict[str, Any]]:
    """The built-in data sets."""
    from harness.data.catalogue import cards

    return [
        {"name": card.name, "task": card.task, "rows": card.rows, "title": card.title}
        for card in cards()
    ]


def _registry(plugins: Plugins) -> "Registry":
    from harness.models.registry import Registry

    registry = Registry.load(map(Path, [plugins] if isinstance(plugins, str | Path) else plugins))
    for problem in registry.problems:
        warnings.warn(problem, stacklevel=3)
    return registry
