"""Models made of a public encoder and our heads, saved as a small delta or with all their weights."""

import hashlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedModel

from ..errors import TropekitError
from ..hub_cards.fetch import HUB_KEYWORDS, fetch, hub_access
from ..hub_cards.folders import replacing
from ..hub_cards.publish import Publishable
from .checkpoint import FORMAT_VERSION, one_device, read_config, read_model, write_model
from .engine import keep_layers, layer_stack
from .index import ExampleIndex
from .public import load_base

# What `AutoModel` and `transformers.pipeline` pass along, and options that make no difference to these models.
_UNUSED_KEYWORDS = {
    *("_from_auto", "_from_pipeline", "_commit_hash", "name_or_path", "adapter_kwargs", "code_revision"),
    *("trust_remote_code", "use_safetensors", "weights_only", "low_cpu_mem_usage"),
}


class DeltaConfig(PreTrainedConfig):
    """The encoder's own config, and where its weights come from.

    `base_model` names the public encoder. `is_delta` says that the folder holds only what differs from it.
    `lora_factors` counts the factors in the weights file; it is `None` if base and factors do not add up to the
    encoder. `encoder_edit` names an encoder that has been changed other than by LoRA.
    """

    sub_configs: ClassVar = {"encoder_config": AutoConfig}
    has_no_defaults_at_init = True

    def __init__(
        self,
        encoder_config: Any = None,
        base_model: str | None = None,
        is_delta: bool = False,
        lora_scale: float = 2.0,
        frozen_layers: int = 0,
        format_version: int = FORMAT_VERSION,
        lora_factors: int | None = None,
        encoder_edit: str | None = None,
        **kwargs: Any,
    ) -> None:
        if isinstance(encoder_config, dict):
            encoder_config = AutoConfig.for_model(**encoder_config)
        self.encoder_config = encoder_config
        self.base_model = base_model
        self.is_delta = is_delta
        self.lora_scale = lora_scale
        self.frozen_layers = frozen_layers
        self.format_version = format_version
        self.lora_factors = lora_factors
        self.encoder_edit = encoder_edit
        attention = getattr(encoder_config, "_attn_implementation", None)
        super().__init__(**kwargs)
        if attention:  # the line above resets it
            encoder_config._attn_implementation = attention

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing, as for the model."""


class DeltaModel(Publishable, PreTrainedModel):
    """An `encoder`, its `tokenizer`, and the heads that a subclass adds.

    LoRA is merged into the encoder on loading, so inference needs no peft. Its factors stay in `lora`, by the name of
    their layer plus `.lora_A` or `.lora_B`, so that the model can be saved small and trained further.
    """

    _supports_sdpa = True

    def __init__(self, config: DeltaConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.encoder = AutoModel.from_config(config.encoder_config) if encoder is None else encoder
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        self.tokenizer: Any = None
        self.index: ExampleIndex | None = None
        self.facts: dict[str, Any] = {}
        self.lora: dict[str, Tensor] = {}
        self.is_merged = False
        self.hub_access: dict[str, Any] = {}
        self.requested_dtype: str | torch.dtype | None = None
        self._delta_digest: str | None = None
        self._noted_digest: str | None = None
        # Modules that are not submodules. An engine, which swaps its own encoder's weights, shares these.
        self._beside: dict[str, Any] = {"exact_encoder": self.encoder, "retriever": None}

    def _init_weights(self, module: torch.nn.Module) -> None:
        """Heads keep torch's own initialisation, and a loaded encoder keeps its weights."""

    @classmethod
    def from_base(cls, base_model: str, **settings: Any) -> Self:
        """Untrained heads on a public encoder. `settings` go to the config."""
        base_model = str(Path(base_model).resolve() if Path(base_model).is_dir() else base_model)
        encoder = load_base(AutoModel, base_model)
        model = cls(cls.config_class(encoder.config, base_model, **settings), encoder)
        model.tokenizer = load_base(AutoTokenizer, base_model)
        model.merge_lora({})
        return model

    @classmethod
    def from_pretrained(cls, name: str | Path, *, config: DeltaConfig | None = None, **keywords: Any) -> Self:
        """Load a delta or merged checkpoint from a folder, a bundled name or the Hub.

        Takes the Hub's keywords, `device` or `device_map`, `dtype` for the pipelines to run at, and config settings.
        """
        keywords = {key: value for key, value in keywords.items() if value is not None and key not in _UNUSED_KEYWORDS}
        hub = {key: keywords.pop(key) for key in HUB_KEYWORDS if key in keywords}
        dtype = keywords.pop("dtype", keywords.pop("torch_dtype", None))  # transformers takes either
        device = one_device(keywords.pop("device", keywords.pop("device_map", "cpu")))
        folder = fetch(name, **hub)
        saved = read_config(cls.config_class, folder, name)
        config = config or saved
        if unknown := sorted(key for key in keywords if not hasattr(config, key)):
            raise TropekitError(f"{cls.__name__}.from_pretrained does not take {unknown[0]}=. Leave it out.")
        config.update(keywords)
        base_hub = {key: hub[key] for key in hub.keys() - {"revision", "subfolder"}}
        model = read_model(cls, config, folder, base_hub)
        model.is_merged, model.requested_dtype = not config.is_delta, dtype
        model.hub_access = hub_access(hub)
        if (folder / "retriever" / "config.json").exists():
            model._beside["retriever"] = partial(_load_retriever, folder / "retriever", base_hub)
        return model.to(device).eval()

    def save_pretrained(self, folder: str | Path, merged: bool | None = None, *, with_tokenizer: bool = True) -> None:
        """Save the model with its tokenizer, index, retriever and card. A failure leaves the folder as it was.

        Args:
            merged: Save all weights, not the delta. By default a loaded model keeps its form. A model that is not a
                Hub encoder plus LoRA is always saved merged.
            with_tokenizer: If false, a delta relies on its base's tokenizer.
        """
        with replacing(folder) as draft:
            write_model(self, draft, merged, with_tokenizer)

    @property
    def retriever(self) -> Any:
        """The `LinguisticEncoder` that is saved with this model, loaded on first use; `None` if there is none."""
        if isinstance(load := self._beside["retriever"], partial):
            self._beside["retriever"] = load()
        return self._beside["retriever"]

    @retriever.setter
    def retriever(self, encoder: Any) -> None:
        self._beside["retriever"] = encoder

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "retriever":  # torch would make it a submodule, to be trained and saved as a head
            object.__setattr__(self, name, value)
        else:
            super().__setattr__(name, value)

    def keep_layers(self, count: int) -> None:
        """Drop the encoder's layers above the first `count`, with their LoRA factors."""
        if not 0 < count <= (layers := len(layer_stack(self.encoder))):
            raise ValueError(f"The encoder has {layers} layers, so {count} cannot be kept.")
        adds_up = self.is_base_plus_lora
        if count < layers:
            self.config.encoder_edit = f"{self.encoder_edit or ''}:{count}"
        keep_layers(self.encoder, count)
        self.config.encoder_config.num_hidden_layers = count
        kept = dict(self.named_modules())
        lora = {key: factor for key, factor in self.lora.items() if key.rpartition(".")[0] in kept}
        self.note_lora(lora if adds_up else None)

    @property
    def lora_rank(self) -> int | None:
        """The rank of the factors in `lora`, if there are any."""
        return next((len(factor) for key, factor in self.lora.items() if key.endswith("lora_A")), None)

    def heads(self) -> dict[str, Tensor]:
        """Every weight outside the encoder."""
        return {key: tensor for key, tensor in self.state_dict().items() if not key.startswith("encoder.")}

    @property
    def fingerprint(self) -> str:
        """Names these weights, in delta or merged form and on any device. Indexes and caches are tied to it."""
        return _digest((tensor.half() for _, tensor in sorted(self.heads().items())), self.encoder_edit or "")

    @property
    def encoder_edit(self) -> str | None:
        """Names an encoder that has been changed other than by LoRA, which always changes the heads too."""
        encoder = self._beside["exact_encoder"]
        digest = _sample_digest(encoder, torch.float16)
        return self.config.encoder_edit if self._noted_digest in (None, digest) else digest

    @property
    def is_base_plus_lora(self) -> bool:
        """Whether `base_model` and `lora` still add up to the encoder, which full fine-tuning undoes."""
        return self._delta_digest == _sample_digest(self.encoder, torch.float32)

    @torch.no_grad()
    def merge_lora(self, lora: dict[str, Tensor], onto_base: bool = True) -> None:
        """Add LoRA factors to the encoder. Only if it held its base's weights can the model be saved as a delta."""
        self._add_lora(lora, self.config.lora_scale)
        self.note_lora(lora if onto_base else None)

    def note_lora(self, lora: dict[str, Tensor] | None) -> None:
        """Record that the encoder is now its base plus these factors or, with `None`, that it is something else."""
        self.lora = lora or {}
        self._delta_digest = None if lora is None else _sample_digest(self.encoder, torch.float32)
        self._noted_digest = _sample_digest(self.encoder, torch.float16)

    @torch.no_grad()
    def unmerge_lora(self) -> dict[str, Tensor]:
        """Take the LoRA factors out of the encoder, and return them."""
        lora = self.lora
        self._add_lora(lora, -self.config.lora_scale)
        self.merge_lora({})
        return lora

    def _add_lora(self, lora: dict[str, Tensor], scale: float) -> None:
        for layer in {key.rpartition(".")[0] for key in lora}:
            weight = self.get_parameter(f"{layer}.weight")
            weight.addmm_(lora[f"{layer}.lora_B"].to(weight), lora[f"{layer}.lora_A"].to(weight), alpha=scale)


def _load_retriever(folder: Path, hub: dict[str, Any]) -> Any:
    from .linguistic import LinguisticEncoder

    return LinguisticEncoder.from_pretrained(folder, **hub)


def _sample_digest(encoder: torch.nn.Module, dtype: torch.dtype) -> str:
    """A digest of about a thousand numbers from each weight, which is quick and notices any training."""
    return _digest(
        weight.detach().flatten()[:: 1 + weight.numel() // 1021].to(dtype) for weight in encoder.parameters()
    )


def _digest(tensors: Iterable[Tensor], start: str = "") -> str:
    digest = hashlib.sha256(start.encode())
    for tensor in tensors:
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]
