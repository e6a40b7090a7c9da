"""Scores for the Chinese tasks, as plain functions of (gold, predicted), and predictions from the public pipeline.

`gold` is rows of "nlpcc2024" or, for `score_similes`, of "similes". Every score is a share, from 0 to 1.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...corpus.triples import Triple, as_triple, character_f1
from ..metrics import bootstrap_interval

Rows = Sequence[Mapping[str, Any]]
ERROR_TYPES = ("T", "V", "G", "T-V", "T-G", "V-G", "T-V-G")
MATCH = 0.5
# Test accuracy in percent, from table 2 of Liu et al. 2024. All but the zero-shot rows fine-tune Qwen2-7B-Instruct.
PUBLISHED = {
    "zero-shot, Chinese Tiny LLM (2B)": 15.7,
    "zero-shot, MAP-Neo (7B)": 39.25,
    "zero-shot, Qwen2-7B-Instruct": 71.43,
    "zero-shot, Yi-1.5 (34B)": 88.0,
    "zero-shot, GPT-4-Turbo": 89.0,
    "fixed examples": 92.21,
    "random examples": 92.11,
    "BERT examples": 91.51,
    "mix-tuning": 92.81,
    "LaiDA": 93.21,
    "LaiDA without pre-training": 92.31,
    "LaiDA without examples": 90.61,
}
# The split that a name in a model's `facts["data"]` stands for.
TRAINING_SPLITS = {"nlpcc2024": "dev", "similes": "train"}


def score_choices(gold: Rows, predicted: Sequence[int | None]) -> dict[str, float]:
    """Accuracy with its interval, accuracy for each component, and each error type's share of the errors.

    An option identical to the right one is right. `None`, for no answer, is wrong in all three components.
    """
    wrong = []
    for row, choice in zip(gold, predicted, strict=True):
        chosen = (None, None, None) if choice is None else as_triple(row["options"][choice])
        wrong.append([part != right for part, right in zip(chosen, _answer(row), strict=True)])
    errors = Counter(
        "-".join(letter for letter, is_wrong in zip("TVG", parts, strict=True) if is_wrong)
        for parts in wrong
        if any(parts)
    )
    return {
        **_with_interval("accuracy", [not any(parts) for parts in wrong]),
        **{f"{role}_accuracy": _share([not parts[i] for parts in wrong]) for i, role in enumerate(Triple._fields)},
        **{f"errors_{kind}": errors[kind] / max(1, errors.total()) for kind in ERROR_TYPES},
    }


def score_extraction(gold: Rows, predicted: Sequence[Rows]) -> dict[str, float]:
    """How often the best-scored metaphor found has each component right, and "pair": both tenor and vehicle.

    A component is right at a character F1 of `MATCH` or more. The "_exact" scores ask for the same string.
    """
    near: dict[str, list[bool]] = {role: [] for role in Triple._fields}
    exact: dict[str, list[bool]] = {role: [] for role in Triple._fields}
    for row, found in zip(gold, predicted, strict=True):
        top = as_triple(max(found, key=lambda metaphor: metaphor["score"])) if found else Triple("", "", "")
        for role, part, right in zip(Triple._fields, top, _answer(row), strict=True):
            near[role].append(bool(found) and character_f1(part, right) >= MATCH)
            exact[role].append(bool(found) and part == right)
    near_pair, exact_pair = (
        [tenor and vehicle for tenor, vehicle in zip(hits["tenor"], hits["vehicle"], strict=True)]
        for hits in (near, exact)
    )
    return {
        **_with_interval("pair", near_pair),
        **{role: _share(hits) for role, hits in near.items()},
        "pair_exact": _share(exact_pair),
        **{f"{role}_exact": _share(hits) for role, hits in exact.items()},
        "any_found": _share([bool(found) for found in predicted]),
    }


def score_similes(gold: Rows, predicted: Sequence[Rows]) -> dict[str, float]:
    """The share of literal sentences that give `[]`, and of similes that give something. An absent class has none."""
    pairs = list(zip(gold, predicted, strict=True))
    hits = {
        "literal_empty": [not found for row, found in pairs if not row["metaphors"]],
        "similes_found": [bool(found) for row, found in pairs if row["metaphors"]],
    }
    return {key: value for name in hits if hits[name] for key, value in _with_interval(name, hits[name]).items()}


def longest_options(gold: Rows) -> list[int]:
    """The baseline that reads nothing: each question's option with the most characters, the first if several."""
    lengths = ([len("".join(as_triple(option))) for option in row["options"]] for row in gold)
    return [row.index(max(row)) for row in lengths]


def predict_choices(pipe: Any, gold: Rows, options_only: bool = False) -> Iterator[int | None]:
    """Each question's best option, lazily. With `options_only` the sentence is withheld.

    Where an LLM's reply cannot be read it is `None`, so that the LLM gets no credit for the selector's answer.
    """
    questions = ({"text": "" if options_only else row["text"], "options": row["options"]} for row in gold)
    for best, *_ in pipe(questions, options_only=options_only):
        yield None if best.get("decided_by") == "model" else best["option"]


def evaluate(pipe: Any, dataset: str, gold: Rows, extract: bool = False) -> dict[str, float]:
    """A components pipeline's scores on rows of "nlpcc2024", with the options-only baselines, or of "similes"."""
    if dataset == "similes" or extract:
        found = pipe([row["text"] for row in gold])
        return score_similes(gold, found) if dataset == "similes" else score_extraction(gold, found)
    choices = list(predict_choices(pipe, gold))
    blind = list(predict_choices(pipe, gold, options_only=True))
    return {
        **score_choices(gold, choices),
        "unreadable": _share([choice is None for choice in choices]),
        "accuracy_longest_option": score_choices(gold, longest_options(gold))["accuracy"],
        "accuracy_options_only": score_choices(gold, blind)["accuracy"],
    }


def trained_on(facts: Mapping[str, Any], dataset: str, split: str) -> bool:
    """Whether a model's facts say that this split was among its training data."""
    return dataset in facts.get("data", ()) and TRAINING_SPLITS[dataset] == split


def stored_results(facts: Mapping[str, Any], dataset: str, split: str) -> list[Mapping[str, Any]]:
    """The results that a model was saved with for this split. Their names may go on, as in "dev, out of fold"."""
    results = facts.get("results", ())
    return [result for result in results if result["dataset"].startswith(dataset) and split in result["split"]]


def _answer(row: Mapping[str, Any]) -> Triple:
    return as_triple(row["options"][row["answer"]])


def _share(hits: Sequence[bool]) -> float:
    if not hits:
        raise ValueError("There is nothing to score.")
    return sum(hits) / len(hits)


def _with_interval(name: str, hits: Sequence[bool]) -> dict[str, float]:
    share = _share(hits)
    low, high = bootstrap_interval(hits)
    return {name: share, f"{name}_low": low, f"{name}_high": high}
