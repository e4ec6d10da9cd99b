"""What barca knows about experiment loggers."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_libraries() -> list[Provider]:
    return [Provider("loggers", "barca_loggers", ("mlflow", "wandb", "tensorboard", "tensorboardX"), priority=0)]
