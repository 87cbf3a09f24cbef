"""How a model states its formula, for `harness explain`. docs/explain.md has the contract.

A table model that is linear need do nothing. One that is a polynomial has a method `terms()`,
which maps the columns that are multiplied to their coefficient: `{(): 3, (0,): 2, (0, 1): -1}`.
Any other model has a method `equation()`, which returns an `Equation`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Equation:
    """Lines of arithmetic, of which the last gives the prediction.

    A line may use `+ - * / **`, `exp`, `log`, the coefficients, earlier lines, and the columns of
    X as `x0`, `x1`, ... In a series model it may also use `k`, which is 1 in the first period that
    was learnt from, and `previous(line)`, a line's value one period before.
    """

    lines: Mapping[str, str]
    coefficients: Mapping[str, float]  # `b0` is listed under the name of the column `x0`
    last: Mapping[str, float] = field(default_factory=dict)  # for `previous`, in the last period
    gives_log: bool = False  # whether the coefficients give the prediction's logarithm
