"""`tropekit index`: labelled data as an `ExampleIndex`, for either task."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig

from ..corpus.banks import chinese_bank
from ..corpus.chinese import read_corpus, read_passages
from ..hub_cards.fetch import fetch
from ..modeling.components import MetaphorComponentsModel
from ..modeling.index import ExampleIndex
from ..modeling.linguistic import LinguisticEncoder
from ..pipelines.components.retrieval import build_bank
from ..pipelines.detection.datastore import build_datastore
from ..pipelines.factory import pipeline
from .detection.data import load_labelled


def build_index(data: Sequence[str], model: str, encoding: str | None = None) -> ExampleIndex:
    """An index of `data` for a detector, a components model or a linguistic encoder."""
    folder, names = fetch(model), [Path(name).name for name in data]
    kind = PreTrainedConfig.get_config_dict(folder)[0].get("model_type")
    if kind == "melbert":
        sentences = load_labelled(data, "train", encoding)
        return build_datastore(pipeline("metaphor-detection", folder).scorer(), sentences, data=names)
    rows = [row for name in data for row in _chinese(name, encoding)]
    is_components = kind == MetaphorComponentsModel.config_class.model_type
    return build_bank(
        LinguisticEncoder.from_pretrained(folder / "retriever" if is_components else folder), rows, data=names
    )


def _chinese(name: str, encoding: str | None) -> list[Any]:
    if name == "chinese-bank":
        return chinese_bank()
    return read_corpus(name, "train") if name in ("cmdag", "similes", "cmre") else read_passages(name, encoding)
