"""Wrong options for a metaphor, made by rule in the ways that people make them.

Options that are all one edit from the answer give it away: it is the one that the others agree with. So the pattern
of shared and swapped parts is drawn first, and only then is one of its four rows named the answer.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from random import Random

from ...corpus.triples import Triple, as_triple, character_f1, wording, wordings

DISTRACTORS = 3
TENOR, VEHICLE, GROUND = range(3)

_DRAFTS = 24
_BORROWED = 128
_MARKERS = "就?(?:好像|好比|好似|如同|犹如|宛如|宛若|仿佛|恰似|像|是)是?|一样|一般|似的|般的|[如似般]"
_BREAK = re.compile(rf"[\W\da-zA-Z_]+|{_MARKERS}")
_JOINT = re.compile(
    r"一[个只把条片颗座朵场首阵道张块根面群幅串位种]+|那么|那里|我们|他们|它们|[的地得了着在和与把被让使从向又也都却而那这]"
)
_LINK = re.compile(r"[的之和与而且又、，,]")
# For a text and a pool too small to offer anything.
_SPARE = (
    ("天空", "道路", "日子", "声音", "树林", "心情", "城市", "目光"),
    ("镜子", "火焰", "流水", "石头", "羽毛", "大门", "绳索", "灯光"),
    ("沉重", "明亮", "飞快", "安静", "细长", "冰冷", "杂乱", "坚硬"),
)


def rule_distractors(
    text: str, answer: Triple, rng: Random, pool: Sequence[Triple] = (), also_right: Iterable[Triple] = ()
) -> list[Triple]:
    """Three distinct wrong options, none a respelling of `answer` or of the text's other metaphors, `also_right`.

    `pool` holds other texts' answers to borrow words from. A part that the answer lacks is `""` in every option.
    Of several drafts, the one kept puts the answer nearest to a random rank by length.
    """
    answer = as_triple(answer)
    roles = [role for role, part in enumerate(answer) if wording(part)]
    if not roles:
        raise ValueError(f"The answer for {text[:40]!r} has no tenor, vehicle or ground to make wrong options from.")
    borrowed = [as_triple(other) for other in rng.choices(pool, k=_BORROWED)] if pool else []
    phrases = _phrases(text)
    wrong = {role: _wrong_parts(text, answer, role, phrases, borrowed) for role in roles}
    right = {wordings(as_triple(triple)) for triple in (answer, *also_right)}
    rank = rng.randrange(DISTRACTORS + 1)
    drafts: list[tuple[int, list[Triple]]] = []
    while len(drafts) < _DRAFTS:
        options = _draft(answer, wrong, rng)
        if len(set(map(wordings, options)) - right) == DISTRACTORS:
            longer = sum(_length(option) + rng.random() - 0.5 > _length(answer) for option in options)
            if longer == rank:
                return options
            drafts.append((abs(longer - rank), options))
    return min(drafts, key=lambda draft: draft[0])[1]


def _draft(answer: Triple, wrong: dict[int, dict[str, float]], rng: Random) -> list[Triple]:
    """Fill a pattern: its first row with the answer, and every other symbol with a wrong part."""
    first, *rows = _pattern(list(wrong), rng)
    parts = {symbol: answer[role] for role, symbol in first.items()}
    for row in rows:
        for role, symbol in row.items():
            if symbol not in parts:
                unused = {part: weight for part, weight in wrong[role].items() if part not in parts.values()}
                choices = unused or wrong[role]
                parts[symbol] = rng.choices(list(choices), list(choices.values()))[0]
    return [Triple(*(parts[row[role]] if role in row else part for role, part in enumerate(answer))) for row in rows]


def _pattern(roles: list[int], rng: Random) -> list[dict[int, int]]:
    """Four distinct rows of role -> symbol, each an edit of an earlier one, in random order."""
    symbols = count()
    rows = [{role: next(symbols) for role in roles}]
    while len(rows) <= DISTRACTORS:
        row, edit = dict(rng.choice(rows)), rng.random()
        if edit < 0.25:  # roles swapped or rotated, most often tenor and vehicle
            moved = roles[:2] if edit < 0.17 else roles
            row |= zip(moved, rng.sample([row[role] for role in moved], len(moved)), strict=True)
        else:
            row |= {role: next(symbols) for role in rng.choices(roles, k=1 if edit < 0.75 else 2)}
        if row not in rows:
            rows.append(row)
    return rng.sample(rows, len(rows))


def _wrong_parts(text: str, answer: Triple, role: int, phrases: list[str], borrowed: list[Triple]) -> dict[str, float]:
    """What could stand in one role of the answer, with weights.

    Candidates are mostly written in the text if the right part is and mostly not if it is not, and of like length.
    """
    part = answer[role]
    taken = {"", *wordings(answer)}
    others = [other[role] for other in borrowed if other[role] not in part and part not in other[role]]
    written = part in text
    kinds = [
        (
            5.0 if written else 2.0,
            [phrase for phrase in phrases if part not in phrase and character_f1(phrase, part) < 0.5],
        ),
        (1.5, _cut_short(part, role)),
        (0.4, _run_on(text, part)),
        (1.0 if written else 2.0, [other for other in others if 0 < character_f1(other, part) <= 0.5]),
        (1.0, _spliced(part, others[:8])),
        ((0.5 if written else 3.0) + (role == GROUND), others[:32]),
        (0.001, _SPARE[role]),
    ]
    weights: dict[str, float] = {}
    for share, candidates in kinds:
        fits = {c: (1 + abs(len(c) - len(part))) ** -2.0 for c in candidates if wording(c) not in taken}
        total = sum(fits.values())
        for candidate, fit in fits.items():
            weights[candidate] = weights.get(candidate, 0.0) + share * fit / total
    return weights


def _phrases(text: str) -> list[str]:
    """Runs of the text between punctuation and markers of comparison, whole and split at function words."""
    runs = _BREAK.split(text)
    pieces = [piece for run in runs for piece in _JOINT.split(run)]
    return [phrase for phrase in dict.fromkeys(run.strip("的地得") for run in runs + pieces) if 2 <= len(phrase) <= 12]


def _cut_short(part: str, role: int) -> Iterator[str]:
    """The part without its head, which comes last; and, less wrong, a tenor or ground without its beginning."""
    for link in _LINK.finditer(part):
        sides = [part[: link.start()], *([part[link.end() :]] if role != VEHICLE else [])]
        yield from (side for side in sides if len(side) >= 2)


def _run_on(text: str, part: str) -> Iterator[str]:
    """The part with the rest of its clause, where that takes in a marker of comparison."""
    for clause in re.findall(r"\w+", text):
        before, found, after = clause.partition(part)
        if found:
            for rest, span in ((before, before + part), (after, part + after)):
                if 2 < len(rest) <= 8 and re.search(_MARKERS, rest):
                    yield span


def _spliced(part: str, others: list[str]) -> Iterator[str]:
    """Near misses: one side of the part's last link kept, and the other side taken from another answer."""
    for link in list(_LINK.finditer(part.strip("的")))[-1:]:
        for other in others:
            *modifiers, head = _LINK.split(other.strip("的"))
            if head:
                yield part.lstrip("的")[: link.end()] + head
            if modifiers and modifiers[0]:
                yield modifiers[0] + part.lstrip("的")[link.start() :]


def _length(option: Triple) -> int:
    return sum(map(len, option))
