"""LaiDA's data preprocessing (section 3.2): wrong options from an LLM or by rule, checked and shuffled."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

from tqdm import tqdm

from ...corpus.chinese import read_corpus
from ...corpus.passages import normalised
from ...corpus.questions import Item, Question, items_of, read_questions, sample_items, write_questions
from ...corpus.triples import Triple, as_triple, wording, wordings
from ..components.distractors import DISTRACTORS, rule_distractors

SAMPLE_SIZE = 2200

_STRING = r'\s*"(?:[^"\\\n]|\\.)*"\s*'
_ARRAY = re.compile(rf"\[{_STRING},{_STRING},{_STRING}\]")
_AT_ONCE = 256
_REPLY_TOKENS = 256


def write_sample(output: Path, llm: Any, base_url: str | None, limit: int | None, seed: int) -> dict[str, Any]:
    """Write the questions that the small LLM learns from, and return their facts.

    Their wrong options come from `llm` or, with `None`, are those that the paper's authors had ChatGPT write.
    """
    _check_output(output)
    rng, limit = Random(seed), limit or SAMPLE_SIZE
    if llm is None:
        rows = read_corpus("distractors", "train")
        rows = rng.sample(rows, min(limit, len(rows)))
        items = [Item(row["text"], (as_triple(row["answer"]),)) for row in rows]
        drafts = [list(map(as_triple, row["distractors"])) for row in rows]
        data, source = ["cmdag", "distractors"], "published"
    else:
        from ...pipelines.components.laida_prompt import Prompt
        from ...pipelines.llm import as_llm

        items = sample_items(items_of(read_corpus("cmdag", "train")), rng, limit)
        drafts = write_distractors(as_llm(llm, base_url), Prompt.named("distractors"), items)
        data, source = ["cmdag"], "teacher"
    questions, counts = make_questions(items, drafts, source, rng)
    facts = {"data": data, "counts": counts, "notes": [_summary(source, counts)]}
    write_questions(output, questions, facts)
    return facts


def write_rest(output: Path, writer: str | None, sample: Path | None, limit: int | None, seed: int) -> dict[str, Any]:
    """Write the sample's questions and one for each other passage, by the adapter `writer` or, with `None`, by rule."""
    _check_output(output)
    rng = Random(seed)
    kept, earlier = read_questions(sample) if sample else ([], {})
    done = {normalised(question.text) for question in kept}
    rest = [item for item in items_of(read_corpus("cmdag", "train")) if normalised(item.text) not in done]
    items, drafts, data = sample_items(rest, rng, limit), None, ["cmdag", *earlier.get("data", [])]
    if writer:
        from ...modeling.adapter import LaidaAdapter
        from ...pipelines.components.laida import AdaptedChat
        from ...pipelines.components.laida_prompt import Prompt

        adapter = LaidaAdapter.from_pretrained(writer)
        adapter.require_stage("writer")
        drafts = write_distractors(AdaptedChat(adapter), Prompt(adapter.config.template), items)
        data += adapter.facts.get("data", [])
    source = "writer" if writer else "rules"
    questions, counts = make_questions(items, drafts, source, rng)
    notes = [*earlier.get("notes", []), _summary(source, counts)]
    facts = {"data": list(dict.fromkeys(data)), "counts": counts, "notes": notes}
    write_questions(output, kept + questions, facts)
    return facts


def write_distractors(llm: Any, prompt: Any, items: Sequence[Item]) -> list[list[Triple]]:
    """What an LLM offers as wrong options for each item, unchecked."""
    drafts = []
    with tqdm(total=len(items), unit="passage", mininterval=2) as bar:
        for start in range(0, len(items), _AT_ONCE):
            group = items[start : start + _AT_ONCE]
            conversations = [prompt.messages(text=item.text, answer=item.answer) for item in group]
            replies = llm.complete(conversations, max_tokens=_REPLY_TOKENS)
            drafts += [parse_triples(reply) for reply in replies]
            bar.update(len(group))
    return drafts


def parse_triples(reply: str | None) -> list[Triple]:
    """Every JSON array of three strings in a reply."""
    triples = []
    for array in _ARRAY.findall(reply or ""):
        with suppress(ValueError):
            triples.append(Triple(*(part.strip() for part in json.loads(array))))
    return triples


def make_questions(
    items: Sequence[Item], drafts: Sequence[Sequence[Triple]] | None, source: str, rng: Random
) -> tuple[list[Question], dict[str, int]]:
    """A question for each item, and counts of what became of the `drafts`. With `None`, all options are by rule.

    A draft is dropped if it is malformed, respells the answer or repeats another. Rules make up the three.
    """
    pool = [metaphor for item in items for metaphor in item.metaphors]
    counts = Counter(dict.fromkeys(["questions", "repaired_questions", "kept_options", "rule_options"], 0))
    questions = []
    for item, draft in zip(items, [()] * len(items) if drafts is None else drafts, strict=True):
        options = {wordings(item.answer): item.answer}
        _fill(options, (option for option in draft if _is_well_formed(option, item)))
        kept = len(options) - 1
        _fill(options, _by_rule(item, rng, pool))
        repaired = drafts is not None and kept < DISTRACTORS
        counts.update(questions=1, repaired_questions=repaired, kept_options=kept, rule_options=DISTRACTORS - kept)
        shuffled = rng.sample(list(options.values()), len(options))
        origin = source if kept == DISTRACTORS else f"{source}+rules" if kept else "rules"
        questions.append(Question(item.text, shuffled, shuffled.index(item.answer), list(item.metaphors), origin))
    return questions, dict(counts)


def _fill(options: dict[Triple, Triple], candidates: Iterable[Triple]) -> None:
    """Add candidates, by their wording, until there are four options."""
    remaining = iter(candidates)
    while len(options) <= DISTRACTORS and (candidate := next(remaining, None)):
        options.setdefault(wordings(candidate), candidate)


def _is_well_formed(option: Triple, item: Item) -> bool:
    """It has the parts that the answer has, none of them runaway, and is not itself one of the passage's metaphors."""
    longest = max(len(item.text), *map(len, item.answer)) + 10
    return wordings(option) not in map(wordings, item.metaphors) and all(
        bool(wording(part)) == bool(wording(right)) and len(part) <= longest
        for part, right in zip(option, item.answer, strict=True)
    )


def _by_rule(item: Item, rng: Random, pool: Sequence[Triple]) -> Iterator[Triple]:
    """Wrong options without end. Of several metaphors one is spoilt, so that every option lists as many."""
    while True:
        index = rng.randrange(len(item.metaphors))
        for wrong in rule_distractors(item.text, item.metaphors[index], rng, pool, item.metaphors):
            yield Item(item.text, (*item.metaphors[:index], wrong, *item.metaphors[index + 1 :])).answer


def _check_output(output: Path) -> None:
    """Fail before any LLM is paid. Only an earlier questions file is ever replaced."""
    if output.exists():
        read_questions(output)
    output.parent.mkdir(parents=True, exist_ok=True)


def _summary(source: str, counts: dict[str, int]) -> str:
    if source == "rules":
        return f"{counts['questions']:,} questions have wrong options made by rule."
    author = {"published": "ChatGPT, as published with LaiDA", "teacher": "a large LLM", "writer": "a fine-tuned LLM"}
    return (
        f"{counts['questions']:,} questions have wrong options by {author[source]}: {counts['kept_options']:,} passed "
        f"the checks, and rules repaired {counts['rule_options']:,} in {counts['repaired_questions']:,} of them."
    )
