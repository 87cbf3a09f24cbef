"""Digests of the code behind a result, so that the cache never serves a stale one."""

import ast
import hashlib
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from pickle import PicklingError
from types import ModuleType

import cloudpickle

LIBRARIES = (
    "model-harness", "numpy", "scipy", "pandas", "scikit-learn", "xgboost", "xgboost-cpu",
    "lightgbm", "catboost", "torch", "optuna", "cmaes", "pyagrum", "mlflow", "statsmodels",
    "chronos-forecasting", "shap", "matplotlib",
)  # fmt: skip
PACKAGE = Path(__file__).parents[1]
COMPUTING = ("protocol", "models", "tuning", "engine")  # the layers that decide predictions


def installed() -> dict[str, str]:
    """Every distribution's version, from folder names: reading their metadata takes far longer."""
    found = (info.stem for path in sys.path[::-1] for info in Path(path).glob("*.dist-info"))
    pairs = (stem.rpartition("-") for stem in found)
    return {name.lower().replace("_", "-"): version for name, _, version in pairs}


@cache
def versions() -> dict[str, str]:
    known = installed()
    libraries = {name: known[name] for name in LIBRARIES if name in known}
    return {"python": sys.version.split()[0], **libraries}


@cache
def harness_digest() -> str:
    """Of our own computing code, and of the libraries' versions."""
    files = sorted(file for layer in COMPUTING for file in (PACKAGE / layer).rglob("*.*"))
    files = [file for file in files if "__pycache__" not in file.parts]
    files.append(PACKAGE / "numerics.py")
    return digest_of(versions(), *(file.read_bytes() for file in files))


def plugin_digest(module: ModuleType) -> str:
    """Of a plugin's source, the user's own modules that it imports, and all that is installed."""
    top = sys.modules[module.__name__.partition(".")[0]]
    files = plugin_files(Path(top.__file__ or module.__file__ or ""))
    return digest_of(sorted(installed().items()), *(file.read_bytes() for file in files))


def plugin_files(file: Path) -> list[Path]:
    """A plugin's file, and the user's own modules that it imports."""
    files: set[Path] = set()
    _follow_imports(file, files)
    return sorted(files)


def object_digest(item: object) -> str:
    """Of an estimator or adapter that was handed over in Python: as it will reach the workers."""
    own = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    files = sorted({Path(file) for file in own if isinstance(file, str) and is_users(Path(file))})
    sources = (file.read_bytes() for file in files if file.is_file())
    try:
        return digest_of(sorted(installed().items()), cloudpickle.dumps(item), *sources)
    except (TypeError, PicklingError):
        return "unpicklable"  # its row fails, with the reason, when it is sent to a worker


def digest_of(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()[:32]


_NOT_USERS = (
    *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")),
    str(PACKAGE),
)


def is_users(file: Path) -> bool:
    name = str(file)
    return name.endswith(".py") and not name.startswith(_NOT_USERS) and "site-packages" not in name


def _follow_imports(file: Path, seen: set[Path]) -> None:
    """Add `file`, the rest of its package, and the user's modules that they import."""
    whole = file.parent.rglob("*.py") if file.name == "__init__.py" else [file]
    for source in set(whole) - seen:
        if not source.is_file():
            continue
        seen.add(source)
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(source.read_bytes())):
                for name in _imported_by(node):
                    spec = PathFinder.find_spec(name, [str(file.parent), *sys.path])
                    if spec and spec.origin and is_users(Path(spec.origin)):
                        _follow_imports(Path(spec.origin), seen)


def _imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return [node.module.partition(".")[0]]
    return []
