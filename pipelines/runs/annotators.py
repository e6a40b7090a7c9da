"""A pipeline applied to a user's documents, filling in what it finds."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from heapq import nsmallest
from typing import Any

import regex

from ...corpus.study.annotated import DETECTION, Document
from ...corpus.study.chunks import Chunk
from ...corpus.words import is_word
from ..detection.annotation import Annotation
from ..dictionaries import lemma

_NOT_CHARACTERS = regex.compile(r"[^\p{L}\p{N}]+")


@dataclass
class Annotator:
    """Annotates chunks, for either task. Lemmas take time to start, so they can be left out."""

    pipe: Any
    lemmas: bool = True

    def __call__(self, chunk: Chunk, llm_words: int) -> tuple[list[Document], list[str]]:
        """The chunk's documents, filled in, and a message for each that the pipeline refuses."""
        documents, inputs, failures = [], [], []
        for document in chunk.documents:
            given = _as_input(document)
            try:
                self.pipe.check(given)
            except ValueError as error:
                failures.append(f"{document.name}: {error}")
            else:
                documents.append(document)
                inputs.append(given)
        if self.pipe.task == DETECTION:
            for document, annotation in zip(documents, self._annotate(inputs, llm_words), strict=True):
                self._fill(document, annotation, chunk.offset)
        else:
            for document, text, rows in zip(documents, inputs, self.pipe(inputs), strict=True):
                document.metaphors = sorted(rows, key=lambda row: min(filter(None, row["spans"].values()), default=[]))
                document.length = len(_NOT_CHARACTERS.sub("", text))
        return documents, failures

    def _annotate(self, inputs: list[Any], llm_words: int) -> list[Annotation]:
        """An LLM gets the `llm_words` least certain words of all these documents, however they are spread."""
        annotations = list(self.pipe.annotate(inputs, llm=None, method=None))
        if not llm_words:
            return annotations
        threshold = self.pipe.threshold()
        margins = (
            (margin, number) for number, found in enumerate(annotations) for margin, _ in found.unsure(threshold)
        )
        # The pipeline's limit is for each document, so those with the same share go together.
        by_share = defaultdict(list)
        for number, share in Counter(number for _, number in nsmallest(llm_words, margins)).items():
            by_share[share].append(number)
        for share, numbers in by_share.items():
            judged = self.pipe.annotate([inputs[number] for number in numbers], max_llm_words=share)
            for number, annotation in zip(numbers, judged, strict=True):
                annotations[number] = annotation
        return annotations

    def _fill(self, document: Document, found: Annotation, offset: int) -> None:
        if not document.tokenised:
            document.starts = [start + offset for start in found.starts] if offset else found.starts
            document.ends = [start + len(word) for start, word in zip(document.starts, found.words, strict=True)]
        document.length = sum(map(is_word, found.words)) if document.tokenised else len(found.words)
        document.pos, document.scores, document.labels = found.pos, found.scores, found.labels
        document.lemmas = list(map(lemma, found.words, found.pos)) if self.lemmas else []
        document.extras = {index: extra for index, extra in found.extras.items() if "explanation" in extra}


def _as_input(document: Document) -> Any:
    """What the pipeline is shown. Of the user's own tokens, any that is ignored even in part is dropped."""
    if not document.tokenised:
        return document.masked
    masked, spans = document.masked, zip(document.starts, document.ends, strict=True)
    kept = [(start, end) for start, end in spans if masked[start:end] == document.text[start:end]]
    document.starts, document.ends = [start for start, _ in kept], [end for _, end in kept]
    return {"words": document.words}
