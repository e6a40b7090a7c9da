"""A `DeltaModel` to a folder and back."""

from __future__ import annotations

import copy
import shutil
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoModel, AutoTokenizer
from transformers.initialization import no_init_weights

from ..errors import CheckpointError, TropekitError
from ..hub_cards.cards import TEMPLATES, write_card
from ..hub_cards.facts import read_facts
from ..hub_cards.folders import KINDS, damaged, read_json
from .engine import keep_layers
from .index import ExampleIndex
from .public import load_base, load_tokenizer

if TYPE_CHECKING:
    from .delta import DeltaModel

Model = TypeVar("Model", bound="DeltaModel")
FORMAT_VERSION = 1
DELTA_FILE = "delta.safetensors"
MERGED_FILE = "model.safetensors"
REMOTE_MODULE = "modeling_tropekit"


def read_config(config_class: Any, folder: Path, name: str | Path) -> Any:
    """The config in a folder, which the user knows as `name`."""
    if not (folder / "config.json").is_file():
        raise CheckpointError(f"{name} holds no model: it has no config.json. Check the name and subfolder.")
    content = read_json(folder / "config.json", FORMAT_VERSION)
    if (found := content.get("model_type")) != config_class.model_type:
        raise CheckpointError(f"{name} holds a {found} model, where a {config_class.model_type} model is needed.")
    return config_class.from_dict(content)


def read_model(model_class: type[Model], config: Any, folder: Path, hub: dict[str, Any]) -> Model:
    """The model in a folder, with its tokenizer, facts and index. `hub` says how to reach its base."""
    file = folder / (DELTA_FILE if config.is_delta else MERGED_FILE)
    try:
        weights = load_file(file)
    except (SafetensorError, FileNotFoundError) as error:
        raise damaged(file, error) from error
    if config.is_delta:
        encoder = load_base(AutoModel, config.base_model, **hub)
        keep_layers(encoder, config.encoder_config.num_hidden_layers)
    else:
        with no_init_weights():
            encoder = AutoModel.from_config(config.encoder_config, dtype=torch.float32)
    model = model_class(config, encoder)
    lora = {key: weights.pop(key) for key in list(weights) if key.endswith((".lora_A", ".lora_B"))}
    if problem := _mismatch(model, weights, lora):
        raise damaged(file, problem)
    model.load_state_dict(weights, strict=False)
    if config.is_delta:
        model.merge_lora(lora)
    else:
        model.note_lora(None if config.lora_factors is None else lora)

    if (folder / "tokenizer.json").exists():
        try:
            model.tokenizer = load_tokenizer(folder, config=config.encoder_config)
        except Exception as error:  # the tokenizers library raises nothing narrower
            raise damaged(folder / "tokenizer.json", error) from error
    elif config.base_model:
        model.tokenizer = load_base(AutoTokenizer, config.base_model, **hub)
    else:
        raise damaged(folder / "tokenizer.json", "it is missing")
    model.facts = read_facts(folder)
    if (folder / "index" / "index.json").exists():
        model.index = ExampleIndex.from_pretrained(folder / "index")
    return model


def _mismatch(model: DeltaModel, weights: dict[str, Tensor], lora: dict[str, Tensor]) -> str | None:
    """How a file's tensors differ from those that the model needs, if they do."""
    state = model.state_dict()
    shapes = {key: tuple(tensor.shape) for key, tensor in (model.heads() if model.config.is_delta else state).items()}
    for key, factor in lora.items():
        layer = key.rpartition(".")[0]
        if f"{layer}.weight" in state:
            (rows, columns), rank = state[f"{layer}.weight"].shape, factor.shape[0 if key.endswith("A") else -1]
            shapes |= {f"{layer}.lora_A": (rank, columns), f"{layer}.lora_B": (rows, rank)}
    found = {key: tuple(tensor.shape) for key, tensor in (weights | lora).items()}
    if missing := sorted(shapes.keys() - found.keys()):
        return f"it lacks {len(missing)} of its weights, such as {missing[0]}"
    if wrong := sorted(key for key in found if found[key] != shapes.get(key)):
        return f"{wrong[0]} does not fit the model in config.json"
    if model.config.lora_factors not in (None, len(lora)):
        return f"it has {len(lora)} of its {model.config.lora_factors} LoRA factors"
    return None


def write_model(model: DeltaModel, folder: Path, merged: bool | None, with_tokenizer: bool) -> None:
    """Fill an empty folder."""
    config = copy.deepcopy(model.config)
    if config.base_model and Path(config.base_model).is_absolute():  # no other machine could find it
        config.base_model = None
    adds_up = model.is_base_plus_lora
    config.is_delta = adds_up and bool(config.base_model) and not (model.is_merged if merged is None else merged)
    config.lora_factors = len(model.lora) if adds_up else None
    config.encoder_edit = model.encoder_edit
    architecture = next(base.__name__ for base in type(model).__mro__ if base.__name__ in KINDS)
    config.architectures = [architecture]
    config.auto_map = {
        "AutoConfig": f"{REMOTE_MODULE}.{architecture}Config",
        "AutoModel": f"{REMOTE_MODULE}.{architecture}",
    }
    config.dtype, config.encoder_config.name_or_path = None, ""
    config.save_pretrained(folder)
    shutil.copyfile(TEMPLATES / f"{REMOTE_MODULE}.py.txt", folder / f"{REMOTE_MODULE}.py")

    weights = {key: _smallest(head) for key, head in model.heads().items()} if config.is_delta else model.state_dict()
    weights = {key: tensor.contiguous() for key, tensor in (weights | (model.lora if adds_up else {})).items()}
    save_file(weights, folder / (DELTA_FILE if config.is_delta else MERGED_FILE), {"format": "pt"})
    if with_tokenizer or not config.is_delta:
        model.tokenizer.save_pretrained(folder)
    if model.index is not None:
        if model.index.encoder != model.fingerprint:
            message = "The weights have changed since the index was built. Rebuild it with `tropekit index --model`."
            warnings.warn(message, stacklevel=3)
        model.index.save_pretrained(folder / "index")
    if model.retriever is not None:
        model.retriever.save_pretrained(folder / "retriever", merged, with_tokenizer=with_tokenizer)
    write_card(folder, KINDS[architecture], model.facts)


def _smallest(tensor: Tensor) -> Tensor:
    """In fp16 if that loses nothing, as it does not after training."""
    return tensor.half() if tensor.is_floating_point() and torch.equal(tensor.half().to(tensor), tensor) else tensor


def one_device(request: Any) -> torch.device:
    """The device that a `device` or `device_map` keyword names."""
    devices = set(request.values()) if isinstance(request, dict) else {request}
    if devices <= {"auto", "balanced", "sequential"}:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        (device,) = devices
        return torch.empty(0, device="cpu" if device == -1 else device).device
    except (ValueError, RuntimeError, AssertionError) as error:
        raise TropekitError(f"Cannot put the model on {request!r}. Name one device that this machine has.") from error
