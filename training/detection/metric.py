"""Word-level metaphor detection as an `evaluate.Metric`."""

from typing import Any

import datasets
import evaluate
import numpy as np
from numpy.typing import NDArray

from ..metrics import bootstrap_interval, ratio


class MetaphorMetric(evaluate.Metric):
    """
    >>> MetaphorMetric(keep_in_memory=True).compute(predictions=[1, 1, 0], references=[1, 0, 0])["precision"]
    0.5
    """

    def _info(self) -> Any:
        return evaluate.MetricInfo(
            description="The metaphor class's F1, precision and recall, macro-F1 and accuracy, with 95% intervals.",
            citation="",
            inputs_description=(
                "predictions, references: 1 for metaphor and 0 for literal, a word each. "
                "sentences (optional): each word's sentence number, so that the bootstrap draws whole sentences."
            ),
            features=datasets.Features({"predictions": datasets.Value("int8"), "references": datasets.Value("int8")}),
        )

    def _compute(self, predictions: Any, references: Any, sentences: Any = None) -> dict[str, float]:
        predicted, gold = np.asarray(predictions), np.asarray(references)
        if not np.isin([predicted, gold], (0, 1)).all():
            raise ValueError("Labels must be 1 for metaphor or 0 for literal. Leave out the words that have none.")
        units = np.arange(len(gold)) if sentences is None else np.unique(sentences, return_inverse=True)[1]
        confusions = np.zeros((units.max() + 1, 4))
        np.add.at(confusions, (units, 2 * gold + predicted), 1)
        result = {name: float(score) for name, score in _scores(confusions.sum(0)).items()}
        result["f1_low"], result["f1_high"] = bootstrap_interval(confusions, lambda mean: _scores(mean)["f1"])
        accuracy = bootstrap_interval(confusions, lambda mean: _scores(mean)["accuracy"])
        result["accuracy_low"], result["accuracy_high"] = accuracy
        return result


def _scores(confusion: NDArray) -> dict[str, NDArray]:
    """From (..., 4) counts of true negatives, false positives, false negatives and true positives."""
    tn, fp, fn, tp = confusion.T
    f1 = ratio(2 * tp, 2 * tp + fp + fn)
    return {
        "f1": f1,
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "macro_f1": (f1 + ratio(2 * tn, 2 * tn + fp + fn)) / 2,
        "accuracy": ratio(tp + tn, tn + fp + fn + tp),
    }
