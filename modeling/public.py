"""Loading the public encoders and tokenizers that our models are built on: quietly, and from the cache if possible."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from ..errors import CheckpointError


def load_base(auto_class: Any, name: str, **hub: Any) -> Any:
    """A public encoder in fp32, or its tokenizer. One that is already cached costs no request."""
    load: Callable[..., Any] = load_tokenizer if auto_class is AutoTokenizer else _load_encoder
    try:
        with quiet():
            if not Path(name).is_dir() and not hub.get("force_download"):
                cached = try_to_load_from_cache(name, "config.json", cache_dir=hub.get("cache_dir"))
                if isinstance(cached, str):
                    with suppress(OSError, ValueError):  # the cache holds only some of the files
                        return load(Path(cached).parent)
            return load(name, **hub)
    except (OSError, ValueError, SafetensorError) as error:
        raise CheckpointError(
            f"Could not load the base model {name} ({str(error).partition(chr(10))[0]}) It has to be downloaded once: "
            "check its name, the network and HF_HUB_OFFLINE. A model saved with merged=True needs no base."
        ) from error


def load_tokenizer(name: str | Path, **keywords: Any) -> Any:
    """A tokenizer. Without its vocabulary transformers would return one that drops all text."""
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **keywords)
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise FileNotFoundError("Its tokenizer has no vocabulary.")
    return tokenizer


def _load_encoder(name: str | Path, **hub: Any) -> Any:
    encoder, report = AutoModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True, **hub)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise CheckpointError(f"The base model {name} lacks {len(missing)} of its weights, such as {missing[0]}.")
    return encoder


@contextmanager
def quiet() -> Iterator[None]:
    """Hide transformers' loading bar, and its report of unused weights. A download still shows its progress."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, keywords: bar(*args, **keywords | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
