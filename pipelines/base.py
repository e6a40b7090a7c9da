"""What the two tasks share: their keywords, the forms of input, batching across documents, and the engine."""

import gc
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from transformers import Pipeline

from ..hub_cards.fetch import ACCESS_KEYWORDS, hub_access, is_hub_id
from ..hub_cards.publish import Publishable
from ..modeling.engine import choose_precision
from ..modeling.index import as_index
from .batching import groups

Resource = TypeVar("Resource")
_MAKING = threading.RLock()


@dataclass(frozen=True)
class Options:
    """The keywords that both tasks take."""

    threshold: float | None = None
    explain: bool = False
    examples: Any = None
    llm: Any = None
    dtype: Any = None

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold must be between 0 and 1. Got {self.threshold}.")


class MetaphorPipeline(Publishable, Pipeline):
    """A pipeline that batches across documents by itself, so it needs no `batch_size`.

    `preprocess` checks one input and makes it a document, which has a `text`. `_forward` takes many documents at once.
    `postprocess` turns one's outcome into rows.
    """

    model_class: ClassVar[Any]
    options_class: ClassVar[Any]
    corpus: ClassVar[str]  # the paper's examples, by the name that `examples=` takes
    _load_tokenizer = _load_processor = _load_image_processor = _load_video_processor = False
    _load_feature_extractor = False

    def __init__(self, model: Any, **keywords: Any) -> None:
        if not isinstance(model, self.model_class):
            raise ValueError(f"This task needs a {self.model_class.__name__}, not a {type(model).__name__}.")
        if (dtype := keywords.pop("dtype", None)) in (None, "auto"):
            dtype = model.requested_dtype
        self.hub_access = model.hub_access | hub_access(keywords)
        keywords = {name: value for name, value in keywords.items() if name not in ACCESS_KEYWORDS}
        super().__init__(model, **{"tokenizer": model.tokenizer} | keywords)
        self.options = replace(self.options_class(dtype=dtype), **self._forward_params)
        self.precision = choose_precision(dtype, self.device)
        self._resources: dict[str, tuple[Any, Any]] = {}
        if not is_hub_id(self.options.examples):  # a bad value fails now, if that takes no download
            self._examples(self.options)

    def __call__(self, inputs: Any, **keywords: Any) -> Any:
        """One result for one input, a list for a list, and a lazy iterator for any other iterable."""
        options = self._options(keywords)
        single = isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable)
        if not single and not isinstance(inputs, list | tuple):
            return (self.postprocess(outcome, options) for outcome in self._outcomes(inputs, options))
        results = [
            self.postprocess(outcome, options) for outcome in self._outcomes([inputs] if single else inputs, options)
        ]
        return results[0] if single else results

    def check(self, text: Any) -> None:
        """Raise the error that an input would, without running the model."""
        self.preprocess(text, self.options)

    def threshold(self, options: Options | None = None) -> float:
        """The least score of a metaphor: the keyword's, or else the model's own."""
        given = (options or self.options).threshold
        return self.model.config.threshold if given is None else given

    def save_pretrained(self, folder: str | Path, **keywords: Any) -> None:
        """Write all that `pipeline(task, model=folder)` needs. `merged=True` includes the base model's weights."""
        self.model.save_pretrained(folder, **keywords)

    @abstractmethod
    def preprocess(self, input_: Any, options: Any) -> Any: ...

    @abstractmethod
    def _forward(self, documents: list[Any], options: Any) -> list[Any]: ...

    @abstractmethod
    def postprocess(self, outcome: Any, options: Any) -> list[dict[str, Any]]: ...

    def _sanitize_parameters(self, **keywords: Any) -> tuple[dict, dict, dict]:
        for name in ("batch_size", "num_workers"):  # transformers' own, which change nothing here
            keywords.pop(name, None)
        known = [field.name for field in fields(self.options_class)]
        if unknown := sorted(keywords.keys() - set(known)):
            raise TypeError(f"Unknown keyword {unknown[0]!r}. This task takes {', '.join(known)}.")
        return {}, keywords, {}

    def _options(self, keywords: dict[str, Any]) -> Any:
        return replace(self.options, **self._sanitize_parameters(**keywords)[1]) if keywords else self.options

    def _precision(self, dtype: Any) -> str:
        return choose_precision(dtype, self.device) if dtype else self.precision

    def _outcomes(self, inputs: Iterable[Any], options: Any) -> Iterator[Any]:
        if hasattr(inputs, "columns"):  # iterating over it would give its column names
            raise ValueError("Give one column of the table, such as table['text'], or its rows as dicts.")
        documents = (self.preprocess(input_, options) for input_ in inputs)
        for group in groups(documents, lambda document: len(document.text) + 20, self.group_characters):
            with _collector_paused() if options.llm is None and not options.explain else nullcontext():
                outcomes = self._forward(group, options)
            yield from outcomes

    @property
    def group_characters(self) -> int:
        """How much text to sort into batches at once: enough that little of a batch is padding."""
        return 100_000 if self.device.type == "cpu" else 1_000_000

    def _examples(self, options: Any) -> Any:
        """The keyword `examples` as `None`, the name of the task's `corpus`, or an `ExampleIndex`."""
        examples = options.examples
        if examples is None or (isinstance(examples, str) and examples == self.corpus):
            return examples
        return self._resource("examples", examples, lambda: as_index(examples, self.corpus, **self.hub_access))

    def _resource(self, name: str, key: Any, make: Callable[[], Resource]) -> Resource:
        """Something costly that depends on a keyword. It is made on first use and kept until `key` changes."""
        with _MAKING:  # or threads would make it twice, or get the one for each other's key
            if name not in self._resources or self._resources[name][0] != key:
                self._resources[name] = key, make()
            return self._resources[name][1]

    def __getstate__(self) -> dict[str, Any]:
        """Engines cannot be pickled, which `datasets.map` does to its function. They are made again on demand."""
        return vars(self) | {"_resources": {}}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A group makes many small lists and no cycles. Collecting among them takes a third of Python's time."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
