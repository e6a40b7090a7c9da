"""Registers the models and tasks with transformers once both packages are imported, in either order.

Registering loads torch, which takes seconds, so it waits until something else has asked for transformers.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def register(loaded: str = "") -> None:
    """Register, unless transformers is not imported, or a module of ours other than `loaded` is still half loaded."""
    ours = [module for name, module in list(sys.modules.items()) if _is_ours(name) and name != loaded]
    if "transformers" in sys.modules and not any(getattr(module.__spec__, "_initializing", False) for module in ours):
        import_module(".pipelines.factory", __package__)


class RegisterAfterImport:
    """An import hook that calls `register` right after transformers loads, or one of our modules that may import it."""

    def __init__(self) -> None:
        self.searching = False

    def find_spec(self, name: str, *args: Any) -> ModuleSpec | None:
        if self.searching or not (name == "transformers" or _is_ours(name)):
            return None
        self.searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            register(loaded=name)

        spec.loader.exec_module = load_and_register
        return spec


def _is_ours(name: str) -> bool:
    return name.startswith(f"{__package__}.")
