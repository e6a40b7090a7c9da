"""Scores that both tasks share. Only numpy is needed."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000


def bootstrap_interval(
    values: ArrayLike, statistic: Callable[[NDArray], NDArray] | None = None, seed: int = 0
) -> tuple[float, float]:
    """The 95% percentile interval of the mean of `values`, or of `statistic` of that mean.

    `values` has a number, or a row of k numbers, for each independent item; `statistic` takes the means of all
    resamples at once, (resamples) or (resamples, k). Equal items are drawn together, so the cost follows the number of
    distinct ones.
    """
    distinct, counts = np.unique(np.asarray(values, dtype=np.float64), axis=0, return_counts=True)
    if not (n := counts.sum()):
        raise ValueError("There is nothing to score.")
    means = np.random.default_rng(seed).multinomial(n, counts / n, size=RESAMPLES) @ distinct / n
    low, high = np.percentile(statistic(means) if statistic else means, [2.5, 97.5])
    return float(low), float(high)


def mean_and_deviation(values: Sequence[float]) -> tuple[float, float]:
    """The mean over runs, and their sample standard deviation (0 for a single run)."""
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else 0.0


def ratio(part: ArrayLike, whole: ArrayLike) -> NDArray:
    """`part / whole`, and 0 where both are 0."""
    return np.divide(part, np.where(np.equal(whole, 0), 1, whole))


def calibration_error(scores: ArrayLike, labels: ArrayLike, bins: int = 10) -> float:
    """Expected calibration error: the mean gap between score and share of positives, in bins of equal width."""
    scores = np.asarray(scores, dtype=np.float64)
    gaps = np.bincount(np.minimum(scores * bins, bins - 1).astype(int), weights=scores - np.asarray(labels))
    return float(np.abs(gaps).sum() / len(scores))
