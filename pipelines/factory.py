"""`pipeline()`. Importing this module registers the models and both tasks with transformers."""

from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoModel
from transformers.pipelines import PIPELINE_REGISTRY

from ..hub_cards.bundle import bundled
from ..hub_cards.fetch import HUB_KEYWORDS, hub_access
from ..modeling.components import MetaphorComponentsModel
from ..modeling.linguistic import LinguisticEncoder
from ..modeling.melbert import MelBertForMetaphorDetection
from .components.task import MetaphorComponentsPipeline
from .detection.task import MetaphorDetectionPipeline

# Each task's class, and the name of its default model.
TASKS: dict[str, tuple[Any, str]] = {
    "metaphor-detection": (MetaphorDetectionPipeline, "melbert"),
    "metaphor-components": (MetaphorComponentsPipeline, "components"),
}


def pipeline(task: str, model: Any = None, **keywords: Any) -> Any:
    """A pipeline for `"metaphor-detection"` (English) or `"metaphor-components"` (Chinese).

    Args:
        model: A bundled model's name, a folder, a Hub id or a loaded model. The default is the task's bundled model.
        keywords: The task's keywords; `device`; the model's `revision` and `subfolder`; and `token`, `cache_dir` and
            `local_files_only`, which apply to all that the pipeline takes from the Hub.
    """
    if task not in TASKS:
        raise ValueError(f"Unknown task {task!r}. Choose from {', '.join(TASKS)}.")
    pipeline_class, default = TASKS[task]
    keywords.pop("trust_remote_code", None)  # no code is ever loaded from a repository
    loading = dict(keywords.pop("model_kwargs", None) or {})
    loading |= {key: keywords.pop(key) for key in HUB_KEYWORDS if key in keywords}
    if model is None or isinstance(model, str | Path):
        model = pipeline_class.model_class.from_pretrained(bundled(default) if model is None else model, **loading)
    return pipeline_class(model, task=task, **hub_access(loading), **keywords)


for _model in (MelBertForMetaphorDetection, MetaphorComponentsModel, LinguisticEncoder):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModel.register(_model.config_class, _model)
for _task, (_class, _default) in TASKS.items():
    PIPELINE_REGISTRY.register_pipeline(
        _task, _class, pt_model=AutoModel, default={"model": (str(bundled(_default)), None)}
    )
