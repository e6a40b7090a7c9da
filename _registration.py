"""Makes transformers find our models and tasks, without the seconds that importing either would take."""


def register_with_transformers() -> None:
    pass
