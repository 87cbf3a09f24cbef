"""Rows that are one observation: copies, and repeated measurements of one sample.

A model that learns from one of them and is scored on another only shows that it can remember.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from harness.data.reading.table import row_codes
from harness.data.spellings import names, periods
from harness.data.time_column import is_whole
from harness.messages import Message
from harness.numerics import correlations

FEWEST = 6  # samples that can be split into folds
_MANY = 12  # labels beyond which a column may be more than a category
_NEIGHBOURS = 48  # the nearer half may be replicates; the others show how dense the rows are
_MOST_CELLS = 400_000  # rows × features, in the search for rows that are nearly the same
_REPLICATE_ENDING = re.compile(
    r"(?i)(?<=\d)([a-h]|r\d)$|[\W_]{1,3}(r|rep[a-z]*)?\W?(\d\d?|[a-h])\)?$"
)


def id_column(frame: pd.DataFrame, free: Sequence[str], target: str | None) -> str | None:
    """The column that names a sample of several rows. Of nested ones, the one with the fewest."""
    measured = [name for name in free if _is_measured(frame[name])]
    found = [
        name
        for name in free
        if FEWEST <= frame[name].nunique() < frame[name].count()
        and (frame[name].dtype != float or is_whole(frame[name].dropna().to_numpy()))
        and _names_samples(frame, name, [x for x in measured if x != name], target)
    ]
    return min(found, key=lambda name: frame[name].nunique(), default=None)


def _is_measured(column: pd.Series) -> bool:
    """Numbers that vary freely, unlike a few settings such as ages of 3, 7, 28 and 365 days."""
    if column.dtype != float or len(levels := np.unique(column.dropna())) <= _MANY:
        return False
    is_sparse = is_whole(levels) and len(levels) < np.ptp(levels) / np.diff(levels).min() / 4
    return not (is_sparse and len(levels) < len(column) / 40)


def too_few(frame: pd.DataFrame, free: Sequence[str]) -> Message | None:
    """A caution about a column that names samples, but too few to fill the folds."""
    for name in (name for name in free if names.is_called(name, names.SAMPLE)):
        labels = frame[name].dropna().unique()
        if 1 < len(labels) < min(FEWEST, len(frame)) and all(
            re.search(r"\d", str(x)) for x in labels
        ):
            return Message(
                "{name!r} has only {count} values, so it was not taken to name samples, and each "
                "has rows in several folds. To score samples that a model has not seen, name this "
                "column with --group.",
                name=name,
                count=len(labels),
            )
    return None


def _names_samples(frame: pd.DataFrame, name: str, measured: list[str], target: str | None) -> bool:
    column = frame[name]
    sizes = column.value_counts()
    is_text, count = column.dtype != float, len(sizes)
    is_serial = is_text and all(re.search(r"\d", label) for label in sizes.index[:200])
    if names.is_called(name, names.SAMPLE):  # but a school's 'subject' is a category
        return not is_text or is_serial or count >= _MANY or names.names_a_code(name)
    if count < _MANY or sizes.mean() > 30 or names.mentions(name, f"{names.WHEN}|day|time|age"):
        return False
    repeats = sizes.mean() >= 1.5
    if names.mentions(name, "id|uuid") and repeats:
        return True
    if not is_text:  # numbered from 0 or 1, each number as often as the others
        is_dense = column.min() in (0, 1) and np.ptp(column.dropna()) == count - 1
        is_balanced = (sizes == sizes.median()).mean() >= 0.8 and repeats
        if not (names.names_a_code(name) or (is_dense and is_balanced and count >= 20)):
            return False
    elif is_serial and repeats and count >= 20 and _is_numbered(sizes.index):
        return True
    inputs = [x for x in measured if x != target and not names.is_row_number(x, frame[x].is_unique)]
    if not inputs or count < (_MANY if is_serial else 20):
        return False
    if not is_text and not names.names_a_code(name):  # a dose also sets what depends on it
        trends = correlations(frame[inputs].to_numpy(), column.to_numpy())
        if np.median(np.abs(trends)) > 0.5:
            return False
    codes = pd.factorize(column)[0]
    return bool(np.median([_spread_within(frame[x].to_numpy(), codes) for x in inputs]) < 0.05)


def _is_numbered(labels: pd.Index) -> bool:
    """Labels such as S001 and S002, which differ only in one number."""
    patterns = {re.sub(r"\d+", "0", label) for label in labels}
    return len(patterns) == 1 and re.fullmatch(r"[^\W\d]+\W?0|0", patterns.pop()) is not None


def _spread_within(values: np.ndarray, codes: np.ndarray) -> float:
    """The variance among rows that share a code, as a share of the variance of all."""
    cells = pd.Series(values)[(codes >= 0) & ~np.isnan(values)]
    grouped = cells.groupby(codes[cells.index])
    freedom, total = len(cells) - grouped.ngroups, cells.var()
    if freedom < 5 or not total > 0:
        return 1.0
    return float(((cells - grouped.transform("mean")) ** 2).sum() / freedom / total)


def numbers_replicates(column: pd.Series) -> bool:
    """Whether a column says which measurement of its sample each row is: 1, 2, 3 or A, B, C."""
    if not names.is_called(str(column.name), names.REPLICATE):
        return False
    counts = column.value_counts().sort_index()  # no sample has a third without a second
    is_numbered = (
        re.fullmatch(r"\D*[1-9]\d?|[A-La-l]|I+|IV", periods.spelt(x)) for x in counts.index
    )
    return (
        1 < len(counts) <= _MANY and all(is_numbered) and np.diff(counts).max() <= counts.max() / 10
    )


def observations(
    frame: pd.DataFrame,
    target: str,
    feature_sets: Sequence[Sequence[str]],
    sample: str | None,
    replicates: bool,
) -> tuple[np.ndarray, list[Message]]:
    """A number for each row, shared by the rows of one observation, and what was found.
    `replicates` also joins rows whose features are the same, or nearly so. Rows that are
    alike in any one variant's features are joined for all."""
    numbers, notes = np.arange(len(frame)), []

    def join(codes: np.ndarray | None) -> int:
        """Join the rows that share a code, and count the rows that are no longer separate."""
        nonlocal numbers
        before = numbers.max()
        if codes is not None:
            first, second = np.hstack([_pairs(numbers), _pairs(codes)])
            numbers = _components(first, second, len(frame))
        return int(before - numbers.max())

    if sample:
        join(pd.factorize(frame[sample])[0])
        notes.append(
            Message(
                "{name!r} names the sample: the {rows} rows are measurements of {count} samples. "
                "The rows of a sample stay in one fold. To change this, use --sample.",
                name=sample,
                rows=len(frame),
                count=numbers.max() + 1,
            )
        )
    if count := sum(join(_equal_rows(frame[[*own, target]])) for own in feature_sets):
        notes.append(
            Message(
                "{count} {count:row is a copy|rows are copies} of another row, in the features and "
                "the target. Copies stay in one fold and count once.",
                count=count,
            )
        )
    count = 0
    for features in filter(None, feature_sets if replicates else ()):
        equal = _equal_rows(frame[list(features)].iloc[np.unique(numbers, return_index=True)[1]])
        count += join(None if equal is None else equal[numbers])
        if not sample:
            count += join(_marked_rows(frame, features, target))
        count += join(_close_rows(frame, features, target, numbers))
    if count:
        notes.append(
            Message(
                "{count} {count:row has|rows have} the same features as another row, or nearly "
                "the same. Such rows are taken as measurements of one sample and stay in one "
                "fold. To change this, add --sample none.",
                count=count,
            )
        )
    return numbers, notes


def _equal_rows(cells: pd.DataFrame) -> np.ndarray | None:
    """A code for each distinct row; None if the columns have so few values that separate
    samples would often be equal by chance, as in a table of yes and no."""
    codes = row_codes(cells)
    empty = cells.isna().mean(axis=1).to_numpy() >= 0.5  # equal gaps say nothing
    sizes = np.bincount(codes[~empty])
    sizes = sizes[sizes > 0]
    if len(sizes) < FEWEST or sizes.max() == 1 or sizes.mean() > 30:
        return None
    shares = (cells[name].value_counts(normalize=True, dropna=False) for name in cells)
    by_chance = len(sizes) * np.prod([(share**2).sum() for share in shares])
    usual = np.median(sizes)  # an experiment repeats each of its settings equally often
    is_designed = len(sizes) >= _MANY and 1 < usual <= 10 and (sizes == usual).mean() >= 0.8
    return (
        np.where(empty, -1, codes)
        if by_chance < min(0.25, (sizes.mean() - 1) / 2) or is_designed
        else None
    )


def _marked_rows(frame: pd.DataFrame, features: Sequence[str], target: str) -> np.ndarray | None:
    """Codes for replicates that their labels or their order show, if their features are alike."""
    if len(frame) * len(features) > _MOST_CELLS:
        return None
    values = [pd.factorize(frame[x])[0] if frame[x].dtype != float else frame[x] for x in features]
    inputs = np.array(values, float)
    if not any(_is_measured(frame[name]) for name in features):
        return None
    for codes in _sets_by_label(frame.drop(columns=[*features, target])):
        is_few = codes.max() >= FEWEST and 1.5 <= len(codes) / (codes.max() + 1) <= _MANY
        if is_few and np.median([_spread_within(x, codes) for x in inputs]) < 0.4:
            return codes
    # In sets of one size, every feature moves far less inside a set than from one to the next.
    moves = np.nan_to_num(np.diff(inputs)) ** 2
    steps = (moves / np.maximum(moves.mean(axis=1, keepdims=True), 1e-300)).sum(axis=0)
    for size in (x for x in range(2, 7) if len(frame) % x == 0 and len(frame) >= _MANY * x):
        inside = np.arange(1, len(frame)) % size > 0
        if np.median(steps[inside]) > np.median(steps[~inside]) / 2:  # a sorted table's few jumps
            continue
        if (np.mean(moves[:, inside], axis=1) <= np.mean(moves[:, ~inside], axis=1) / 5).all():
            codes = np.arange(len(frame)) // size
            if np.median([_spread_within(x, codes) for x in inputs]) < 0.2:
                return codes
    return None


def _sets_by_label(unused: pd.DataFrame) -> Iterator[np.ndarray]:
    """Rows whose replicate number runs 1, 2, 3, or whose labels are like S7-1, S7-2 or 7a, 7b."""
    for _, column in unused.loc[:, unused.notna().all()].items():
        if numbers_replicates(column):
            yield column.eq(column.iloc[0]).cumsum().to_numpy() - 1
        elif column.dtype != float:
            yield pd.factorize(column.map(lambda label: _REPLICATE_ENDING.sub("", label)))[0]


def _close_rows(
    frame: pd.DataFrame, features: Sequence[str], target: str, known: np.ndarray
) -> np.ndarray | None:
    """Codes for small clusters of rows that lie far closer together than the others do.

    Among independent rows in m dimensions, k·m·log(d[k+1] / d[k]) has mean 1 for every k, where
    d[k] is the distance to the kth nearest row. Replicates make it much larger at their count.
    """
    measured = [name for name in features if _is_measured(frame[name])]
    rows = np.unique(known, return_index=True)[1]
    if not measured or len(rows) * len(measured) > _MOST_CELLS:
        return None
    from scipy.spatial import KDTree

    if len(measured) <= 2 and _is_measured(frame[target]):
        measured.append(target)  # in so few dimensions, separate samples lie close together too
    values = frame[measured].iloc[rows]
    values = values / values.abs().max()
    scale = (values.quantile(0.9) - values.quantile(0.1)).clip(lower=values.std() / 10) / 2.56
    points = ((values - values.median()) / scale).fillna(0).to_numpy()
    distinct = np.unique(points, axis=0)
    if len(distinct) < 20:
        return None
    reach, probes = min(_NEIGHBOURS, len(distinct) // 2), distinct[:: 1 + len(distinct) // 1000]
    distance = np.maximum(KDTree(distinct).query(probes, reach + 1)[0][:, 1:], 1e-9)
    ratios = np.log(distance[:, 1:] / distance[:, :-1])
    scaled = ratios * np.arange(1, reach)
    half = reach // 2
    surprise = scaled[:, :half] / max(scaled[:, half:].mean(), 1 / len(measured) / 2)
    surprise[ratios[:, :half] < np.log(1.5)] = 0
    if surprise.mean(axis=0).max() < 1.3 + 4 / np.sqrt(len(probes)):
        return None
    clear = surprise.max(axis=1) > 3
    widths = distance[np.arange(len(probes)), surprise.argmax(axis=1)][clear]
    radius = min(2 * np.median(widths), 0.5 * np.sqrt(len(measured))) if clear.any() else 0
    others = [name for name in features if name not in measured and frame[name].nunique() > 1]
    kinds = row_codes(frame[others].iloc[rows])
    y = frame[target].iloc[rows]
    outcome = (y if y.dtype == float else y == y.mode()[0]).to_numpy(float)
    for _ in range(4):  # a radius that is too wide chains the samples together
        near = KDTree(points).query(points, half + 1, distance_upper_bound=radius)[1]
        first, second = np.nonzero(near < len(rows))[0], near[near < len(rows)]
        alike = kinds[first] == kinds[second]
        codes = _components(first[alike], second[alike], len(rows))
        if np.bincount(codes).max() <= max(half + 1, len(rows) / 10) and codes.max() >= FEWEST:
            # Where the targets of close rows differ as others do, nothing leaks. Rows that are
            # equal but for a few features, such as one mix with two doses, must agree closely.
            differs = (points[first] != points[second])[first != second]
            limit = 0.6 if len(differs) and np.median(differs.mean(axis=1)) >= 0.5 else 0.05
            return codes[known] if _spread_within(outcome, codes) < limit else None
        radius *= 0.7
    return None


def _pairs(codes: np.ndarray) -> np.ndarray:
    """Each row that has a code, above the first row with that code."""
    rows = np.flatnonzero(codes >= 0)
    _, first, at = np.unique(codes[rows], return_index=True, return_inverse=True)
    return np.stack([rows, rows[first][at]])


def _components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """Codes, in order of appearance, for the sets of rows that the pairs connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = (first.astype(np.int32), second.astype(np.int32))
    links = coo_array((np.ones(len(first)), ends), shape=(count, count))
    return pd.factorize(connected_components(links, directed=False)[1])[0]
