"""Parameters that the user fixed. A wrong one is the user's mistake, not the model's failure."""

import inspect
from typing import Any

from harness.engine.entries import Entry
from harness.engine.fitting import build
from harness.errors import InputError, unknown
from harness.models.adapter import Context, Shape


def check_fixed(entry: Entry, shape: Shape, context: Context) -> None:
    """Refuse unknown names, and the values that can be judged without fitting."""
    model, space = entry.model, entry.model.space_for(shape)
    known = [*space, *_parameter_names(build(model, model.defaults_for(shape), 0, context))]
    for name in entry.fixed.keys() - set(known):
        raise unknown(f"parameter of {model.name}", name, known)
    listed = (name for name in space if isinstance(entry.fixed.get(name), list))
    for point in [{}, *({name: value} for name in listed for value in entry.fixed[name])]:
        try:
            estimator = build(model, entry.params(shape, point), 0, context)
            if hasattr(estimator, "_parameter_constraints"):  # scikit-learn's own validation
                estimator._validate_params()
        except (TypeError, ValueError) as error:
            raise wrong_parameters(entry, error) from None


def wrong_parameters(entry: Entry, error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0]
    return InputError(f"{entry.label} cannot run with the parameters {entry.fixed}: {reason}")


def _parameter_names(estimator: Any) -> list[str]:
    """The keywords that an estimator takes; a thin wrapper takes those of its `estimator`."""
    if hasattr(estimator, "get_params"):
        return [*estimator.get_params(), *inspect.signature(type(estimator)).parameters]
    if hasattr(estimator, "estimator"):
        return _parameter_names(estimator.estimator)
    return list(inspect.signature(type(estimator)).parameters)
