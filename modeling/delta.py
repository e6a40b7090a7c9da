"""Models made of a public encoder and our heads, saved as a small delta or with all their weights."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.utils import cached_file, logging

from ..errors import CheckpointError
from .index import ExampleIndex

FORMAT_VERSION = 1
DELTA_FILE = "delta.safetensors"
MERGED_FILE = "model.safetensors"
HUB_KEYWORDS = ("revision", "subfolder", "token", "cache_dir", "local_files_only", "force_download")


class DeltaConfig(PreTrainedConfig):
    """The encoder's own config, and where its weights come from.

    `base_model` names the public encoder. `is_delta` says that the folder holds only what differs from it.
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
        attention = getattr(encoder_config, "_attn_implementation", None)
        super().__init__(**kwargs)
        if attention:  # the line above resets it
            encoder_config._attn_implementation = attention


class DeltaModel(PreTrainedModel):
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
        self.requested_dtype: str | torch.dtype | None = None
        self._delta_digest: str | None = None

    def _init_weights(self, module: torch.nn.Module) -> None:
        """Heads keep torch's own initialisation, and a loaded encoder keeps its weights."""

    @classmethod
    def from_base(cls, base_model: str, **settings: Any) -> Self:
        """Untrained heads on a public encoder. `settings` go to the config."""
        encoder = load_base(AutoModel, base_model)
        model = cls(cls.config_class(encoder.config, base_model, **settings), encoder)
        model.tokenizer = load_base(AutoTokenizer, base_model)
        model.merge_lora({})
        return model

    @classmethod
    def from_pretrained(cls, name: str | Path, *, config: DeltaConfig | None = None, **kwargs: Any) -> Self:
        """Load a delta or merged checkpoint from a folder or the Hub."""
        hub = {key: kwargs[key] for key in HUB_KEYWORDS if kwargs.get(key) is not None}
        config = config or cls.config_class.from_pretrained(name, **hub)
        if config.format_version > FORMAT_VERSION:
            raise CheckpointError(f"{name} has format {config.format_version}, from a newer tropekit. Upgrade.")
        base_hub = {key: hub[key] for key in hub.keys() - {"revision", "subfolder"}}
        try:
            weights = load_file(cached_file(name, DELTA_FILE if config.is_delta else MERGED_FILE, **hub))
        except SafetensorError as error:
            raise CheckpointError(f"The weights in {name} are damaged ({error}). Fetch them again.") from error
        model = cls(config, load_base(AutoModel, config.base_model, **base_hub) if config.is_delta else None)
        model._load(weights, name)
        own_tokenizer = cached_file(name, "tokenizer.json", _raise_exceptions_for_missing_entries=False, **hub)
        model.tokenizer = (
            AutoTokenizer.from_pretrained(name, config=config.encoder_config, **hub)
            if own_tokenizer
            else load_base(AutoTokenizer, config.base_model, **base_hub)
        )
        if cached_file(name, "index/index.json", _raise_exceptions_for_missing_entries=False, **hub):
            model.index = ExampleIndex.from_pretrained(Path(name, "index"))
        model.requested_dtype = kwargs.get("dtype")
        return model.eval()

    def _load(self, weights: dict[str, Tensor], name: str | Path) -> None:
        lora = {key: weights.pop(key) for key in list(weights) if ".lora_" in key}
        expected = self.heads() if self.config.is_delta else self.state_dict()
        if missing := sorted((expected.keys() - weights.keys())):
            raise CheckpointError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}. Fetch it again.")
        self.load_state_dict(weights, strict=False)
        if self.config.is_delta:
            self.merge_lora(lora)

    def save_pretrained(self, folder: str | Path, merged: bool = False, **kwargs: Any) -> None:
        """Save the delta or, with `merged` or when the encoder is more than its base plus LoRA, all weights."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.config.is_delta = not merged and self.is_base_plus_lora
        if self.config.is_delta:
            weights = {key: tensor.half() if tensor.is_floating_point() else tensor for key, tensor in (self.heads() | self.lora).items()}
        else:
            weights = self.state_dict()
        file = DELTA_FILE if self.config.is_delta else MERGED_FILE
        save_file({key: tensor.contiguous() for key, tensor in weights.items()}, Path(folder, file), {"format": "pt"})
        self.config.architectures = [type(self).__name__]
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        if self.index:
            self.index.save_pretrained(Path(folder, "index"))

    def heads(self) -> dict[str, Tensor]:
        """Every weight outside the encoder."""
        return {key: tensor for key, tensor in self.state_dict().items() if not key.startswith("encoder.")}

    @property
    def fingerprint(self) -> str:
        """Names these weights, in delta or merged form and on any device. Indexes and caches are tied to it."""
        return _digest(tensor.half() for _, tensor in sorted(self.heads().items()))

    @property
    def is_base_plus_lora(self) -> bool:
        """Whether `base_model` and `lora` still add up to the encoder, which full fine-tuning undoes."""
        return self._delta_digest == self._encoder_digest()

    @torch.no_grad()
    def merge_lora(self, lora: dict[str, Tensor], onto_base: bool = True) -> None:
        """Add LoRA factors to the encoder. Only if it held its base's weights can the model be saved as a delta."""
        self._add_lora(lora, self.config.lora_scale)
        self.lora, self._delta_digest = (lora, self._encoder_digest()) if onto_base else ({}, None)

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

    def _encoder_digest(self) -> str:
        return _digest(weight.flatten()[:: 1 + weight.numel() // 1021] for weight in self.encoder.parameters())


def load_base(auto_class: Any, name: str, **hub: Any) -> Any:
    """A public encoder in fp32, or its tokenizer. One that is already cached costs no request."""
    options = {"dtype": torch.float32} if auto_class is AutoModel else {}
    try:
        with _quiet():
            return auto_class.from_pretrained(name, **options, **hub | {"local_files_only": True})
    except OSError:
        return auto_class.from_pretrained(name, **options, **hub)


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide transformers' report that a base model's language-model head goes unused."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]
