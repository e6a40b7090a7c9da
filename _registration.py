"""Registers the models and tasks with transformers once both packages are imported, in either order.

Registering loads torch, which takes seconds, so it waits until something else has asked for transformers.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def register() -> None:
    """Register, unless transformers is not loaded, or one of our modules is half loaded and could not be imported."""
    ours = [module for name, module in list(sys.modules.items()) if name.startswith(f"{__package__}.")]
    if "transformers" in sys.modules and not any(getattr(module.__spec__, "_initializing", False) for module in ours):
        import_module(".pipelines.factory", __package__)


class RegisterAfterImport:
    """An import hook that calls `register` right after transformers loads."""

    def __init__(self) -> None:
        self.searching = False

    def find_spec(self, name: str, *args: Any) -> ModuleSpec | None:
        if name != "transformers" or self.searching:
            return None
        self.searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching = False
        load = spec.loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            register()

        spec.loader.exec_module = load_and_register
        return spec
