"""Turning a model's logits into probabilities, and choosing where metaphor starts, on development data."""

import numpy as np
from numpy.typing import NDArray

PULL = 10.0
AS_GOOD = 0.002  # of F1


def calibrate(logits: NDArray, labels: NDArray, *evidence: NDArray) -> NDArray:
    """The slope and intercept that make `sigmoid(slope * logit + intercept)` a probability (Platt scaling).

    Each further column of `evidence` gets a weight too. A weak pull towards leaving the logits as they are keeps a
    small or separable set from giving an extreme answer.
    """
    x = np.stack([logits, np.ones_like(logits), *evidence], axis=1).astype(np.float64)
    identity = np.eye(x.shape[1])
    fitted = identity[0]
    for _ in range(100):  # damped Newton steps
        p = sigmoid(x @ fitted)
        gradient = x.T @ (p - labels) + PULL * (fitted - identity[0])
        step = np.linalg.solve((x.T * p * (1 - p)) @ x + PULL * identity, gradient)
        fitted = fitted - step / max(1, 5 * abs(step).max())
    return fitted


def best_threshold(scores: NDArray, labels: NDArray) -> tuple[float, float]:
    """A threshold and its F1. Of those whose F1 is as good as the best, it flags the truest number of words.

    F1 is flat near its peak, while densities move with every step. It is averaged over neighbouring thresholds.
    """
    thresholds = np.linspace(0.05, 0.95, 91)
    flagged = scores >= thresholds[:, None]
    f1 = 2 * (flagged & (labels == 1)).sum(1) / np.maximum(flagged.sum(1) + labels.sum(), 1)
    smoothed = np.convolve(f1, np.ones(15) / 15, mode="same")
    miscount = abs(flagged.sum(1) - labels.sum()) + abs(thresholds - 0.5)
    best = int(np.argmin(np.where(smoothed >= smoothed.max() - AS_GOOD, miscount, np.inf)))
    return round(float(thresholds[best]), 2), float(f1[best])


def sigmoid(x: NDArray) -> NDArray:
    """The logistic function, free of overflow."""
    return 0.5 * (1 + np.tanh(x / 2))
