"""The `metaphor-detection` task: MelBERT scores every word, and DMD can take a second look."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...corpus.files.disk import cache_folder
from ...corpus.scripts import is_readable
from ...corpus.words import is_word
from ...modeling.engine import tuned
from ...modeling.melbert import POS_TAGS, MelBertForMetaphorDetection
from ..base import MetaphorPipeline, Options
from ..dictionaries import Dictionary, as_dictionary, senses_for
from ..dmd import METHODS, Query, decide, method_named
from ..llm import as_llm
from .annotation import Annotation
from .datastore import open_datastore
from .documents import Document
from .scoring import Scorer

CONTEXT_TOKENS = 60  # the most on each side of a word that an LLM is shown
_TAGS = np.array(POS_TAGS, dtype=object)


@dataclass(frozen=True)
class DetectionOptions(Options):
    """The task's keywords; `docs/detection.md` describes them."""

    all_words: bool = False
    num_examples: int = 8
    dictionary: Any = "wordnet"
    method: str | None = None
    max_llm_words: int = 50
    run: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_examples < 0 or self.max_llm_words < 0:
            raise ValueError("num_examples and max_llm_words cannot be negative.")
        if self.method is not None:
            method_named(self.method)


@dataclass
class _Scored:
    """A document's annotation, with the `h_t` of each of its words if they will be needed."""

    document: Document
    annotation: Annotation
    h_t: NDArray


class MetaphorDetectionPipeline(MetaphorPipeline):
    """Finds the metaphorical words in English text.

    >>> detect = pipeline("metaphor-detection")
    >>> [row["word"] for row in detect("Prices soared while wages crawled.")]
    ['soared', 'crawled']
    """

    model_class = MelBertForMetaphorDetection
    options_class = DetectionOptions
    corpus = "vua18"

    def __init__(self, model: Any, **keywords: Any) -> None:
        super().__init__(model, **keywords)
        self._dictionary(self.options)  # a bad value fails now

    def check(self, text: Any) -> None:
        document = self.preprocess(text, self.options)
        if document.target is not None:
            _, words, starts = document.words()
            document.targets(words, starts)

    def annotate(self, inputs: Iterable[Any], **keywords: Any) -> Iterator[Annotation]:
        """Every word of each input, by column. This is quicker than rows when there are many."""
        return self._outcomes(inputs, self._options(keywords))

    def scorer(self, dtype: Any = None) -> Scorer:
        """The engine, with the disk cache of word vectors that belongs to these weights at this precision."""
        precision = self._precision(dtype)

        def make() -> Scorer:
            words = cache_folder("words", f"v1-{self.model.fingerprint}-{precision}.safetensors")
            return Scorer(tuned(self.model, precision), words)

        return self._resource("scorer", precision, make)

    def preprocess(self, input_: Any, options: DetectionOptions) -> Document:
        return Document.of(input_)

    def _forward(self, documents: list[Document], options: DetectionOptions) -> list[Annotation]:
        if options.method and options.llm is None:
            raise ValueError(f"method={options.method!r} needs an LLM. Name one with llm=.")
        threshold = self.threshold(options)
        scored = list(self._score(documents, threshold, options))
        if options.llm is not None:
            self._ask_llm(scored, threshold, options)
        if options.explain:
            self._explain(scored, options)
        return [item.annotation for item in scored]

    def postprocess(self, annotation: Annotation, options: DetectionOptions) -> list[dict[str, Any]]:
        return annotation.rows(options.all_words)

    def _score(self, documents: list[Document], threshold: float, options: DetectionOptions) -> Iterator[_Scored]:
        columns = [document.words() for document in documents]
        targets = [document.targets(*column[1:]) for document, column in zip(documents, columns, strict=True)]
        sentences = [sentence.tokens for document in documents for sentence in document.sentences]
        output = self.scorer(options.dtype)(sentences, vectors=options.explain or options.llm is not None)

        readable = np.fromiter(map(is_readable, chain.from_iterable(sentences)), bool)
        scores = output.scores.astype(float).round(4) * readable
        labels = (scores >= threshold) & readable
        first = 0
        for document, (places, words, starts), asked in zip(documents, columns, targets, strict=True):
            rows = np.array(places, dtype=int) + first
            found = _TAGS[output.pos[rows]].tolist(), scores[rows].tolist(), labels[rows].tolist()
            yield _Scored(document, Annotation(document.text, words, starts, *found, asked), output.h_t[rows])
            first += sum(len(sentence.tokens) for sentence in document.sentences)

    def _ask_llm(self, scored: list[_Scored], threshold: float, options: DetectionOptions) -> None:
        """Let the LLM decide the targets or, in running text, the words that the model is least sure of."""
        name = options.method or "dmd"
        words = [(item, index) for item in scored for index in _unsure(item.annotation, threshold, options)]
        method = METHODS[name]
        examples, senses = options.explain or method.needs_examples, options.explain or method.needs_senses
        queries = self._queries(words, options, examples, senses, required=method.needs_senses)
        llm = self._resource("llm", options.llm, lambda: as_llm(options.llm, **self.hub_access))
        for item in scored:
            item.annotation.extras = {index: {"decided_by": "model"} for index in range(len(item.annotation.words))}
        decisions = decide(llm, queries, name, run=options.run)
        for (item, index), query, decision in zip(words, queries, decisions, strict=True):
            extras = item.annotation.extras[index]
            extras["explanation"] = {"examples": query.examples, "senses": query.senses, **decision.explanation}
            if decision.label:
                item.annotation.labels[index], extras["decided_by"] = decision.label == "metaphor", "judge"

    def _explain(self, scored: list[_Scored], options: DetectionOptions) -> None:
        """Give each row that has no explanation yet its nearest examples and its dictionary senses."""
        words = [
            (item, index)
            for item in scored
            for index in item.annotation.shown(options.all_words)
            if "explanation" not in item.annotation.extras.setdefault(index, {})
        ]
        for (item, index), query in zip(words, self._queries(words, options, True, True, required=False), strict=True):
            item.annotation.extras[index]["explanation"] = {"examples": query.examples, "senses": query.senses}

    def _queries(
        self, words: list[tuple[_Scored, int]], options: DetectionOptions, examples: bool, senses: bool, required: bool
    ) -> list[Query]:
        """Each word in its sentence, with the evidence of DMD's two views if that is asked for."""
        neighbours: Sequence[list[dict[str, Any]]] = [[] for _ in words]
        if examples and options.num_examples:
            scorer, given = self.scorer(options.dtype), self._examples(options)
            store = self._resource("index", given, lambda: open_datastore(given, self.model, scorer))
            neighbours = store.search(np.array([item.h_t[index] for item, index in words]), options.num_examples)
        dictionary = self._dictionary(options) if senses else None
        queries = []
        for (item, index), nearest in zip(words, neighbours, strict=True):
            word, pos = item.annotation.words[index], item.annotation.pos[index]
            text, start = _in_sentence(item.document, item.annotation.starts[index])
            found = senses_for(dictionary, word, pos, text, required=required)
            queries.append(Query(text, start, start + len(word), pos, nearest, found))
        return queries

    def _dictionary(self, options: DetectionOptions) -> Dictionary | None:
        return self._resource("dictionary", options.dictionary, lambda: as_dictionary(options.dictionary))


def _unsure(annotation: Annotation, threshold: float, options: DetectionOptions) -> list[int]:
    """The words to ask the LLM about. One in another script is never among them, so it is never flagged."""
    words = annotation.words
    if annotation.targets is not None:
        return [index for index in annotation.targets if is_readable(words[index]) or not is_word(words[index])]
    return [index for _, index in annotation.unsure(threshold)[: options.max_llm_words]]


def _in_sentence(document: Document, start: int) -> tuple[str, int]:
    """The sentence around the word at offset `start`, and the word's offset within it."""
    tokens, starts = document.sentences[bisect_right(document.sentences, start, key=lambda s: s.starts[0]) - 1]
    place = bisect_right(starts, start) - 1
    first, last = max(0, place - CONTEXT_TOKENS), min(len(tokens) - 1, place + CONTEXT_TOKENS)
    return document.text[starts[first] : starts[last] + len(tokens[last])], start - starts[first]
