"""Find metaphors in text, and say why.

Names load on first use, so a job that needs no model never waits for torch.
"""

import sys
from importlib import import_module
from typing import Any

from ._registration import RegisterAfterImport, register

__version__ = "0.1.0"

_MODULES = {
    "pipeline": ".pipelines.factory",
    "bundled": ".hub_cards.bundle",
    "MelBertForMetaphorDetection": ".modeling.melbert",
    "MetaphorComponentsModel": ".modeling.components",
    "LinguisticEncoder": ".modeling.linguistic",
    "ExampleIndex": ".modeling.index",
    "LocalChat": ".pipelines.llm",
    "OpenAIChat": ".pipelines.llm",
    "load_english": ".corpus.english",
    "load_chinese": ".corpus.chinese",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__


sys.meta_path.insert(0, RegisterAfterImport())
register()
