"""The prompting baselines of the paper's table II. None sees the datastore or a dictionary."""

from collections import Counter
from dataclasses import replace

from .asking import AT_LENGTH, Asker, Decision, decided_by
from .replies import View, read_list

SAMPLES = 5
SAMPLING_TEMPERATURE = 0.7
SUBQUESTIONS = 3
_PARAGRAPH = 160


def zero_shot(ask: Asker) -> list[Decision]:
    return decided_by("judge", judge=ask.views("baselines/zero_shot"))


def few_shot(ask: Asker) -> list[Decision]:
    """The same eight examples for every word."""
    return decided_by("judge", judge=ask.views("baselines/few_shot"))


def chain_of_thought(ask: Asker) -> list[Decision]:
    return decided_by("judge", judge=ask.views("baselines/chain_of_thought", AT_LENGTH))


def plan_and_solve(ask: Asker) -> list[Decision]:
    return decided_by("judge", judge=ask.views("baselines/plan_and_solve", AT_LENGTH))


def self_refine(ask: Asker) -> list[Decision]:
    """An answer, the LLM's criticism of it, and a second answer."""
    draft = ask.views("baselines/zero_shot")
    feedback = ask.replies("baselines/feedback", _PARAGRAPH, draft=draft)
    return decided_by("judge", draft=draft, judge=ask.views("baselines/refine", draft=draft, feedback=feedback))


def self_consistency(ask: Asker) -> list[Decision]:
    """A vote among sampled chains of thought."""
    samples = [
        ask.views("baselines/chain_of_thought", AT_LENGTH, temperature=SAMPLING_TEMPERATURE, sample=sample)
        for sample in range(SAMPLES)
    ]
    return decided_by("judge", judge=[_majority(views) for views in zip(*samples, strict=True)])


def least_to_most(ask: Asker) -> list[Decision]:
    """The LLM lists simpler questions and answers them in turn, each with the earlier answers before it."""
    questions = [read_list(reply) for reply in ask.replies("baselines/decompose", _PARAGRAPH)]
    solved: list[list[tuple[str, str]]] = [[] for _ in questions]
    for turn in range(SUBQUESTIONS):
        going = [index for index, own in enumerate(questions) if turn < len(own)]
        asked, earlier = [questions[index][turn] for index in going], [solved[index] for index in going]
        some = replace(ask, queries=[ask.queries[index] for index in going])
        answers = some.replies("baselines/subquestion", _PARAGRAPH, question=asked, solved=earlier)
        for pairs, question, answer in zip(earlier, asked, answers, strict=True):
            pairs.append((question, answer))
    return decided_by("judge", judge=ask.views("baselines/least_to_most", solved=solved))


def _majority(views: tuple[View, ...]) -> View:
    """The first view on the winning side. A tie decides nothing."""
    votes = Counter(view["label"] for view in views)
    if votes["metaphor"] == votes["literal"]:
        return View(label=None, reason=f"The vote was tied, {votes['metaphor']} to {votes['literal']}.")
    winner = "metaphor" if votes["metaphor"] > votes["literal"] else "literal"
    return next(view for view in views if view["label"] == winner)
