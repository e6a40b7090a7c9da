"""The `metaphor-components` task: a Chinese metaphor's tenor, vehicle and ground, found or chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...corpus.highlight import Highlighted
from ...corpus.scripts import has_chinese, require_chinese
from ...corpus.triples import Triple, as_triple
from ...corpus.words import check_length
from ...modeling.components import MetaphorComponentsModel
from ...modeling.engine import tuned
from ..base import MetaphorPipeline, Options
from ..plain import plain
from .grounds import infer_grounds
from .laida import Chooser, as_chooser
from .reader import Reader
from .retrieval import Retriever, check_mode

MAX_OPTIONS = 26


@dataclass(frozen=True)
class ComponentsOptions(Options):
    """The task's keywords; `docs/components.md` describes them."""

    retrieval: str | None = None
    hint: bool = False
    options_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.retrieval is not None:
            check_mode(self.retrieval)


@dataclass
class _Item:
    """An input, and then its `rows` with the sentence that each is about."""

    text: str
    options: list[Triple] | None
    rows: list[dict[str, Any]] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)


class MetaphorComponentsPipeline(MetaphorPipeline):
    """Extracts the metaphors of a Chinese text or, given `{"text": ..., "options": [...]}`, ranks the options."""

    model_class = MetaphorComponentsModel
    options_class = ComponentsOptions
    corpus = "cmdag"

    def reader(self, dtype: Any = None) -> Reader:
        """The engine."""
        precision = self._precision(dtype)
        return self._resource("reader", precision, lambda: Reader(tuned(self.model, precision)))

    def preprocess(self, input_: Any, options: ComponentsOptions) -> _Item:
        fields = {"text": input_} if isinstance(input_, str) else input_
        if not isinstance(fields, Mapping) or not isinstance(text := fields.get("text"), str):
            raise ValueError(f"An input is a string, or a dict with a string as 'text'. Got {input_!r:.80}.")
        check_length(text)
        require_chinese(text)
        if (given := plain(fields.get("options"))) is None:
            return _Item(text, None)
        if isinstance(given, str) or not isinstance(given, Sequence) or not 2 <= len(given) <= MAX_OPTIONS:
            raise ValueError(f"'options' must be a list of 2 to {MAX_OPTIONS} triples. Got {given!r:.80}.")
        return _Item(text, list(map(as_triple, given)))

    def _forward(self, items: list[_Item], options: ComponentsOptions) -> list[_Item]:
        self._extract([item for item in items if item.options is None], options)
        self._choose([item for item in items if item.options and (item.text.strip() or options.options_only)], options)
        if options.explain:
            self._explain(items, options)
        return items

    def postprocess(self, item: _Item, options: ComponentsOptions) -> list[dict[str, Any]]:
        return Highlighted(sorted(item.rows, key=lambda row: -row["score"]), item.text)

    def _extract(self, items: list[_Item], options: ComponentsOptions) -> None:
        reader = self.reader(options.dtype)
        threshold = self.threshold(options)
        metaphors = [
            (item, found)
            for item, candidates in zip(items, reader.find([item.text for item in items]), strict=True)
            for found in candidates
            if round(found.score, 4) >= threshold and has_chinese(item.text[slice(*found.sentence)])
        ]
        sentences = [item.text[slice(*found.sentence)] for item, found in metaphors]
        triples = [found.triple(item.text) for item, found in metaphors]
        grounds = infer_grounds(reader, sentences, triples)
        for (item, found), sentence, triple, ground in zip(metaphors, sentences, triples, grounds, strict=True):
            spans = {"tenor": found.tenor, "vehicle": found.vehicle, "ground": found.ground}
            parts = {"tenor": triple.tenor or None, "vehicle": triple.vehicle, "ground": ground}
            item.rows.append({**parts, "score": round(found.score, 4), "spans": spans})
            item.sentences.append(sentence)

    def _choose(self, items: list[_Item], options: ComponentsOptions) -> None:
        """The selector scores the options; an LLM, if there is one, replaces the scores where it gives an answer."""
        texts, triples = [item.text for item in items], [item.options or [] for item in items]
        scores = self.reader(options.dtype).choose(texts, triples)
        extras: list[dict[str, Any]] = [{} for _ in items]
        if options.llm is not None and items:
            chooser = self._resource("llm", options.llm, lambda: as_chooser(options.llm, **self.hub_access))
            examples = self._nearest(texts, options.retrieval or chooser.retrieval, options, chooser)
            answers = chooser.choose(texts, triples, examples, scores if options.hint else None)
            scores = [answer or fallback for answer, fallback in zip(answers, scores, strict=True)]
            for extra, answer, shown in zip(extras, answers, examples, strict=True):
                extra["decided_by"] = "llm" if answer else "model"
                if options.explain and shown:
                    extra["explanation"] = {"examples": shown}
        for item, given, probabilities, extra in zip(items, triples, scores, extras, strict=True):
            for index, (triple, score) in enumerate(zip(given, probabilities, strict=True)):
                item.rows.append({"option": index, **triple._asdict(), "score": score, **extra})
                item.sentences.append(item.text)

    def _explain(self, items: list[_Item], options: ComponentsOptions) -> None:
        """Give examples to each row that does not already have those of an LLM's prompt."""
        pairs = (pair for item in items for pair in zip(item.rows, item.sentences, strict=True))
        waiting = [(row, sentence) for row, sentence in pairs if "explanation" not in row]
        sentences = list(dict.fromkeys(sentence for _, sentence in waiting))
        nearest = dict(zip(sentences, self._nearest(sentences, options.retrieval or "gat", options), strict=True))
        for row, sentence in waiting:
            row["explanation"] = {"examples": [dict(example) for example in nearest[sentence]]}

    def _nearest(
        self, texts: list[str], mode: str, options: ComponentsOptions, chooser: Chooser | None = None
    ) -> list[list[dict[str, Any]]]:
        """Each text's examples, found by the chooser's own retriever if it has one, or else by the model's."""
        if mode == "none" or not texts:
            return [[] for _ in texts]
        owner = chooser if chooser and chooser.retriever is not None else self.model
        if (encoder := owner.retriever) is None:
            raise ValueError("This model has no retriever to find examples with. Train one: `tropekit train encoder`.")
        examples, precision = self._examples(options), self._precision(options.dtype)
        name = "adapter's retriever" if owner is chooser else "retriever"
        retriever = self._resource(
            f"{name}, {mode}",
            (encoder, examples, precision),
            lambda: Retriever(encoder.to(self.device), examples, mode, precision),
        )
        return retriever.nearest(texts)
