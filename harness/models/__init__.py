"""Model adapters, one family to a module. The names here are the only ones that commands use."""

from collections.abc import Iterable, Sequence

_TREES = ("rf", "gbdt", "xgboost", "lightgbm", "catboost")
_REGRESSORS = (
    "linear", "ridge", "knn", *_TREES, "svr", "pso-svr", "bp", "ssa-bp", "gm11", "gm-mlp",
)  # fmt: skip
_CLASSIFIERS = ("linear", "knn", *_TREES, "svm", "mlp", "bn-k2", "bn-bic")

FORECASTER = "ensemble"
DUELLISTS = {"regression": ("svr", "xgboost", "ssa-bp"), "classification": ("svm", "xgboost")}

# A plugin cannot take these names, which scripts rely on. It wins any other built-in name, so
# that adding a model or a tuner to the package never displaces a user's own.
RESERVED = frozenset(
    """
    naive drift mean-growth seasonal-naive seasonal-drift mean majority linear ridge bayes-ridge
    sgd knn svr pso-svr ga-svr svm tree rf extra-trees gbdt adaboost xgboost lightgbm catboost bp
    ssa-bp mlp deep-mlp gm-mlp gm11 dgm11 ngm11 fgm11 verhulst gm1n gm0n quadratic fuzzy lookup rbf
    fcm-rbf bn-k2 bn-bic theta damped bayes-growth ensemble none random tpe cmaes gp pso ssa ga
    """.split()  # noqa: SIM905
)


def default_lineup(task: str, over_time: bool, season: int) -> Sequence[str]:
    """The models of a bench that names none."""
    if task == "classification":
        return ("majority", *["naive"] * over_time, *_CLASSIFIERS)
    if not over_time:
        return ("mean", *_REGRESSORS, "mlp")
    seasonal = ("seasonal-naive", "seasonal-drift") if season > 1 else ()
    return ("naive", "drift", "mean-growth", *seasonal, *_REGRESSORS, FORECASTER)


def likely_models(command: str, named: Iterable[object] | None) -> list[str]:
    """Before the data is read, a guess at the names of the models that a command will fit."""
    usual = [FORECASTER] if command == "forecast" else _REGRESSORS
    return [name for name in named or usual if isinstance(name, str)]
