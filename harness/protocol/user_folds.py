"""The user's own folds, from a column or a scikit-learn splitter, and whether they leak."""

import warnings
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from harness.errors import InputError
from harness.limits import FOLDS
from harness.protocol.folds import Split
from harness.protocol.table import Table
from harness.settings import Settings

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

TRAINING = {"train", "training", "calibration", "cal", "训练", "训练集", "率定期"}
TESTING = {"test", "testing", "holdout", "测试", "测试集", "检验"}
VALIDATING = {
    "val",
    "valid",
    "validation",
    "验证",
    "验证集",
    "验证期",
}  # tested, if nothing else is


def user_splits(dataset: "Dataset", table: Table, settings: Settings) -> list[Split] | None:
    """None unless the user gave folds."""
    own = {
        "--holdout": settings.holdout is not None,
        "--fold-column": settings.fold_column is not None,
        "a splitter": not isinstance(settings.cv, str),
    }
    sizes = {
        "--folds": settings.folds,
        "--repeats": settings.repeats,
        "--horizon": settings.horizon,
    }
    if settings.fold_column is not None and settings.cv != "auto":
        sizes["--cv"] = True
    given = [name for name, used in (own | sizes).items() if used]
    if any(own.values()) and len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} each set the folds. Give only one of them.")
    if settings.fold_column is not None:
        return _from_column(dataset, settings.fold_column)
    return _from_splitter(dataset, table, settings) if own["a splitter"] else None


def kind_of(splits: list[Split], table: Table) -> str:
    """The kind of folds that these are. Over time, `kfold` is the kind that leaks."""
    if table.period is not None and all(
        table.period[train].max() < table.period[test].min() for train, test in splits
    ):
        return "rolling"
    return "group" if table.groups and not straddled(splits, table.group) else "kfold"


def straddled(splits: list[Split], unit: np.ndarray) -> bool:
    """Whether any fold has rows of one unit on both of its sides."""
    return any(np.isin(unit[test], unit[train]).any() for train, test in splits)


def _from_column(dataset: "Dataset", wanted: str) -> list[Split]:
    """Rows with an empty cell are always learnt from."""
    from harness.data.columns import find

    name = find(wanted, dataset.frame)
    labels = dataset.frame[name].map(lambda cell: str(cell).strip().lower(), na_action="ignore")
    found = labels.dropna().unique()
    if set(found) <= TRAINING | TESTING | VALIDATING:
        tests = [labels.isin(TESTING if TESTING & set(found) else VALIDATING)]
    elif len(found) > FOLDS:
        raise InputError(f"{name} names {len(found):,} folds, and the limit is {FOLDS:,}.")
    else:
        column = dataset.frame[name]
        tests = [column == label for label in sorted(column.dropna().unique())]
    splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    return _checked(splits, f"--fold-column {name}")


def _from_splitter(dataset: "Dataset", table: Table, settings: Settings) -> list[Split]:
    """The splitter sees the rows in the order in which the user gave them."""
    name, rows = type(settings.cv).__name__, dataset.source_order
    groups = table.group if table.groups else table.observation
    try:
        with warnings.catch_warnings(action="ignore"):  # that the splitter ignores the groups
            found = settings.cv.split(table.X[rows], np.nan_to_num(table.y[rows]), groups[rows])
            splits = [(np.sort(rows[a]), np.sort(rows[b])) for a, b in islice(found, FOLDS + 1)]
    except (ValueError, IndexError) as error:
        raise InputError(f"{name} cannot split these {len(rows):,} rows: {error}") from None
    if len(splits) > FOLDS:
        raise InputError(f"{name} gives more than {FOLDS:,} folds, which is the limit.")
    return _checked(splits, name)


def _checked(splits: list[Split], source: str) -> list[Split]:
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise InputError(
            f"{source} gives a fold with no training rows or no test rows. Mark rows as 'train' "
            "and 'test', or give at least two different fold numbers."
        )
    return splits
