"""Other people's figures on the English benchmarks, in percent, to print beside ours."""

from typing import Any

MODEL = "model"  # the method that asks no LLM

# Tables II and III of the DMD paper: our method of the same kind, then F1 and accuracy on MOH-X and on TroFi.
_DMD = {
    "MelBERT": (MODEL, 77.88, 77.89, 62.36, 62.89),
    "MisNet": (MODEL, 77.08, 77.11, 62.01, 62.67),
    "AdMul": (MODEL, 79.74, 79.89, 60.54, 62.67),
    "zero-shot, GPT-3.5": ("zero-shot", 66.43, 69.11, 58.58, 61.22),
    "chain-of-thought, GPT-3.5": ("chain-of-thought", 70.97, 71.22, 64.18, 64.78),
    "few-shot, GPT-3.5": ("few-shot", 76.78, 75.55, 61.53, 52.11),
    "plan-and-solve, GPT-3.5": ("plan-and-solve", 54.27, 57.89, 58.13, 58.33),
    "self-refine, GPT-3.5": ("self-refine", 64.06, 67.67, 57.27, 60.89),
    "self-consistency, GPT-3.5": ("self-consistency", 70.65, 72.22, 60.30, 61.56),
    "least-to-most, GPT-3.5": ("least-to-most", 74.43, 75.00, 63.88, 64.11),
    "TSI, GPT-3.5": ("dmd", 82.59, 82.93, 66.07, 66.89),
    "implicit, GPT-3.5": ("implicit", 82.85, 81.55, 68.59, 66.22),
    "explicit, GPT-3.5": ("explicit", 83.53, 82.76, 66.36, 65.56),
    "DMD, GPT-3.5": ("dmd", 86.06, 85.89, 70.43, 67.44),
    "DMD, GPT-4o": ("dmd", 91.71, 91.53, 73.73, 70.78),
}
_VUA_F1 = {
    "vua18": {"RoBERTa tagger": 77.1, "MelBERT": 78.5, "MiceCL": 79.2, "MelBERT, bagged": 79.8},
    "vua-verbs": {"MelBERT": 75.7, "MiceCL": 76.5, "MelBERT, bagged": 77.1},
}
_COLUMNS = {"mohx": slice(0, 2), "trofi": slice(2, 4)}


def published(dataset: str, split: str, method: str) -> list[dict[str, Any]]:
    """The papers' rows to compare with a method on a benchmark's test set."""
    if split != "test":
        return []
    if columns := _COLUMNS.get(dataset.removesuffix("-300")):
        source = "the DMD paper, on its own unpublished sample of 300"
        rows = {name: figures[columns] for name, (like, *figures) in _DMD.items() if like == method}
    else:
        source = "the MelBERT and MiceCL papers"
        rows = {name: [f1] for name, f1 in _VUA_F1.get(dataset, {}).items()}
    return [
        {"name": name, "source": source, **dict(zip(("f1", "accuracy"), figures, strict=False))}
        for name, figures in rows.items()
    ]
