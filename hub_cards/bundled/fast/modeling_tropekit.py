"""Lets transformers load this model with `trust_remote_code=True`. The code itself is in the tropekit package."""

try:
    import tropekit.pipelines.factory  # registers the models and both tasks
except ModuleNotFoundError as error:
    raise ImportError("This model needs tropekit: pip install a clone or the git URL of its repository.") from error


def __getattr__(name: str) -> type:
    """The model class that `auto_map` names or, for that name plus `Config`, its config class."""
    model = getattr(tropekit, name.removesuffix("Config"))
    return model.config_class if name.endswith("Config") else model
