"""Turning a model's logits into probabilities, and choosing where metaphor starts, on development data."""

import numpy as np
from numpy.typing import NDArray


def calibrate(logits: NDArray, labels: NDArray) -> tuple[float, float]:
    """The slope and intercept that make `sigmoid(slope * logit + intercept)` a probability (Platt scaling).

    A weak pull towards (1, 0) keeps a small or separable set from giving an extreme answer.
    """
    x = np.stack([logits, np.ones_like(logits)], axis=1).astype(np.float64)
    prior = fitted = np.array([1.0, 0.0])
    for _ in range(100):  # damped Newton steps
        p = sigmoid(x @ fitted)
        hessian = (x.T * p * (1 - p)) @ x + 10 * np.eye(2)
        fitted = fitted - np.linalg.solve(hessian, x.T @ (p - labels) + 10 * (fitted - prior)).clip(-0.2, 0.2)
    return float(fitted[0]), float(fitted[1])


def best_threshold(scores: NDArray, labels: NDArray) -> tuple[float, float]:
    """The threshold with the best F1 over its neighbourhood, which is steadier than the single best; and its F1."""
    thresholds = np.linspace(0.05, 0.95, 91)
    flagged = scores >= thresholds[:, None]
    f1 = 2 * (flagged & (labels == 1)).sum(1) / np.maximum(flagged.sum(1) + labels.sum(), 1)
    smoothed = np.convolve(f1, np.ones(15) / 15, mode="same")
    best = int(np.argmax(smoothed - 1e-6 * abs(thresholds - 0.5)))
    return round(float(thresholds[best]), 2), float(f1[best])


def sigmoid(x: NDArray) -> NDArray:
    """The logistic function, free of overflow."""
    return 0.5 * (1 + np.tanh(x / 2))
