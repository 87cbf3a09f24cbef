"""Compare models on small tables, and forecast from them, without leaks.

Names are imported when first used, so that `import harness` and `harness --help` are instant.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "commands.bench": ["bench"],
    "commands.duel": ["duel"],
    "commands.audit": ["audit"],
    "commands.suite": ["suite"],
    "commands.forecast": ["forecast"],
    "commands.predict": ["predict", "load_model"],
    "commands.explain": ["explain"],
    "commands.export": ["export"],
    "commands.inspect": ["inspect"],
    "commands.check": ["check_model"],
    "commands.listing": ["list_models", "list_tuners", "list_datasets"],
    "errors": ["InputError", "NotApplicable"],
    "results": ["Results"],
    "outputs.figures": ["figures"],
    "outputs.files": ["load_results"],
    "models.adapter": ["Model", "Lineage", "Tags", "Approximate"],
    "tuning.space": ["Choice", "Float", "Int"],
    "tuning.tuner": ["Problem", "Tuner"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"harness.{module}"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
