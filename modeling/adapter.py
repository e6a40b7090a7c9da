"""A LaiDA adapter: LoRA weights for a causal LM, in peft's layout, with all that decides what its prompts hold."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..errors import CheckpointError
from ..hub_cards.cards import write_card
from ..hub_cards.facts import read_facts, write_json
from ..hub_cards.fetch import fetch, hub_access
from ..hub_cards.folders import damaged, read_json, replacing
from ..hub_cards.publish import Publishable

FORMAT_VERSION = 1
CONFIG_FILE = "laida.json"
WEIGHTS_FILE = "adapter_model.safetensors"


@dataclass(frozen=True)
class AdapterConfig:
    """`stage` is the one that trained it: "writer", "pretrain" or "finetune". `template` is its prompt's own text."""

    base_model: str
    stage: str
    template: str
    max_tokens: int
    retrieval: str = "none"


class LaidaAdapter(Publishable):
    """`lora_config` and `weights` are peft's. The base model is not held, so loading an adapter is quick."""

    def __init__(
        self,
        config: AdapterConfig,
        lora_config: Any,
        weights: dict[str, Tensor],
        facts: dict[str, Any],
        folder: Path | None = None,
    ) -> None:
        self.config, self.lora_config, self.weights, self.facts = config, lora_config, weights, facts
        self.folder = folder
        self.hub_access: dict[str, Any] = {}

    @cached_property
    def retriever(self) -> Any:
        """The `LinguisticEncoder` whose index holds the training questions, or `None` if prompts have no examples."""
        if self.config.retrieval == "none" or self.folder is None:
            return None
        from .linguistic import LinguisticEncoder

        if not (self.folder / "retriever").is_dir():
            raise CheckpointError(f"{self.folder} lacks the retriever that it was trained with. Fetch it again.")
        return LinguisticEncoder.from_pretrained(self.folder / "retriever", **self.hub_access)

    @cached_property
    def fingerprint(self) -> str:
        """Names these weights on their base. Cached replies and checkpoints are tied to it."""
        digest = hashlib.sha256(self.config.base_model.encode())
        for _, weight in sorted(self.weights.items()):
            digest.update(weight.float().numpy().tobytes())
        return digest.hexdigest()[:16]

    def require_stage(self, stage: str) -> None:
        """Refuse an adapter that was trained for another job."""
        if self.config.stage != stage:
            raise ValueError(f"{self.folder} is from laida-{self.config.stage}. This needs one from laida-{stage}.")

    @classmethod
    def from_pretrained(cls, name: str | Path, **hub: Any) -> Self:
        """Load an adapter from a folder or the Hub. `token` and the like also apply to its retriever and its LLM."""
        from peft import LoraConfig

        folder = fetch(name, **hub)
        if not (folder / CONFIG_FILE).exists():
            raise CheckpointError(f"{name} is not a LaiDA adapter: it has no {CONFIG_FILE}.")
        saved = read_json(folder / CONFIG_FILE, FORMAT_VERSION)
        try:
            config, weights = AdapterConfig(**saved["config"]), load_file(folder / WEIGHTS_FILE)
            lora_config = LoraConfig.from_peft_type(**json.loads((folder / "adapter_config.json").read_bytes()))
        except (SafetensorError, FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise damaged(folder, error) from error
        adapter = cls(config, lora_config, weights, read_facts(folder), folder)
        adapter.hub_access = hub_access(hub)
        return adapter

    def save_pretrained(self, folder: str | Path) -> None:
        """Write the weights, the prompt, the retriever with its index, and the card."""
        saved = {"format_version": FORMAT_VERSION, "config": asdict(self.config)}
        with replacing(folder) as draft:
            write_json(draft / CONFIG_FILE, saved)
            self.lora_config.save_pretrained(draft)
            save_file(self.weights, draft / WEIGHTS_FILE, {"format": "pt"})
            if self.retriever is not None:
                self.retriever.save_pretrained(draft / "retriever")
            write_card(draft, "laida-adapter", self.facts)

    def apply(self, base: Any) -> Any:
        """The base model with these weights in trainable LoRA layers, as a `PeftModel`."""
        from peft import get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict

        model = get_peft_model(base, self.lora_config)
        expected = get_peft_model_state_dict(model, save_embedding_layers=False)
        for key in expected.keys() | self.weights.keys():
            if key not in expected or key not in self.weights or expected[key].shape != self.weights[key].shape:
                raise CheckpointError(f"The adapter does not fit {self.config.base_model}: they differ in {key}.")
        set_peft_model_state_dict(model, self.weights)
        return model
