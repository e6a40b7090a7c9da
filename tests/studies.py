"""Stored results with chosen scores, for testing what comes after a run."""

import random

from tropekit.corpus.study.annotated import COMPONENTS, PARTS, Document, Run
from tropekit.corpus.study.results import Results, as_batch
from tropekit.corpus.words import is_word, split_sentences

TAGS = {"in": "ADP", "to": "ADP", "the": "DET", "while": "ADP", "soared": "VERB", "crawled": "VERB"}
LEMMAS = {"soared": "soar", "crawled": "crawl"}
SENTENCES = [
    "Prices soared while wages crawled.",
    "=SUM(A1) is what the café typed, in 007 boxes.",
    '- "Well," she said; it\'s a well-worn path [[sic]] to 🙂 nowhere!',
    "Hope grew\r\nin the dark,\tand TRUE friends stayed.",
]


def english(name, text, scores=None, **columns):
    """`scores` gives some words' scores, and the rest get 0.01. Without it, all are random."""
    rng = random.Random(name)
    words = [pair for sentence in split_sentences(text) for pair in zip(*sentence, strict=True) if is_word(pair[0])]
    values = [round(rng.random(), 4) if scores is None else scores.get(word, 0.01) for word, _ in words]
    return Document(
        name,
        text,
        columns,
        len(words),
        starts=[start for _, start in words],
        ends=[start + len(word) for word, start in words],
        pos=[TAGS.get(word.lower(), "NOUN") for word, _ in words],
        lemmas=[LEMMAS.get(word, word.lower()) for word, _ in words],
        scores=values,
        labels=[value >= 0.5 for value in values],
    )


def chinese(name, text, *metaphors, **columns):
    """Each metaphor is (tenor, vehicle, ground, score)."""
    rows = []
    for *values, score in metaphors:
        parts = dict(zip(PARTS, values, strict=True))
        starts = {part: text.find(value) if value else -1 for part, value in parts.items()}
        spans = {part: [at, at + len(parts[part])] if at >= 0 else None for part, at in starts.items()}
        rows.append({**parts, "score": score, "spans": spans})
    return Document(name, text, columns, sum(map(str.isalnum, text)), metaphors=rows)


def store(output, documents, **run):
    columns = {name: "str" for document in documents for name in document.columns}
    batches = (as_batch(documents[start : start + 1000]) for start in range(0, len(documents), 1000))
    return Results.write(output, Run(**{"model": "melbert", "fingerprint": "a", "columns": columns, **run}), batches)


def speeches(folder, name="words.csv", **run):
    documents = [english(f"{n}.txt", " ".join(SENTENCES[n:] + SENTENCES[:n]), side="ab"[n % 2]) for n in range(4)]
    return store(folder / name, documents, **run)


def essays(folder):
    documents = [
        chinese(
            "1", "天黑了。𠮷家的月亮像小船一样弯弯的。我们回家。", ("月亮", "小船", "弯弯的", 0.97), grade="三年级"
        ),
        chinese(
            "2",
            "她的歌声如同天籁。时间是流水。",
            ("歌声", "天籁", "动听", 0.8),
            ("时间", "流水", None, 0.55),
            grade="三年级",
        ),
        chinese("3", "我们今天去学校了。", grade="四年级"),
    ]
    return store(folder / "essays.csv", documents, task=COMPONENTS, model="components")
