"""Where MLflow, Weights & Biases and TensorBoard keep their records, which are neither reads nor outputs of a step."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from barca_core.plugin.tracking import Afterwards, LibraryCall, LibraryTracking, Tracking
from barca_core.plugin.url_tracking import UrlTracker
from barca_core.plugin.urls import ObjectUrl


def _keep(tracking: Tracking, place: object) -> None:
    """A place is a path, or the URL of a folder, a database or a server."""
    if not isinstance(place, str):
        return
    scheme, is_url, rest = place.partition("://")
    url = ObjectUrl.parse(place)
    if scheme.startswith("sqlite") and is_url:
        path = rest[1:].partition("?")[0]
        tracking.keep_records([path + ending for ending in ("", "-journal", "-wal", "-shm")])
    elif not is_url or scheme == "file":
        tracking.keep_records(place)
    elif url and not url.is_web:
        UrlTracker(tracking).keep_records(url)
    else:
        UrlTracker(tracking).connects_to(place)


def _kept_by(owner: str, methods: str, places: str) -> Callable[[ModuleType, Tracking], None]:
    """A patch for a class whose attributes `places` say where the records go, before or after one of the methods."""

    def keep(tracking: Tracking, instance: object) -> None:
        for place in places.split():
            _keep(tracking, getattr(instance, place, None))

    def handle(tracking: Tracking, call: LibraryCall) -> Afterwards:
        keep(tracking, call.args[0])
        return partial(keep, tracking, call.args[0])

    return lambda module, tracking: tracking.wrap(getattr(module, owner), methods, partial(handle, tracking))


def _patch_rest(module: ModuleType, tracking: Tracking) -> None:
    tracking.wrap(module, "http_request", lambda call: _keep(tracking, call.argument(0, "host_creds").host))


def _patch_wandb(module: ModuleType, tracking: Tracking) -> None:
    def keep(run: Any) -> None:
        for place in (run.settings.wandb_dir, run.settings.base_url) if run else ():
            _keep(tracking, place)

    tracking.wrap(module, "init", lambda call: lambda: keep(call.result))


# A repository of artifacts also loads models from anywhere, so only a place that is logged to holds records.
_LOGGING = "log_artifact log_artifacts"
# A folder of TensorBoard's may hold checkpoints too, so only the file of events counts, whose name is private.
TRACKING = LibraryTracking(
    {
        "mlflow.store.tracking.file_store": _kept_by("FileStore", "__init__", "root_directory"),
        "mlflow.store.model_registry.file_store": _kept_by("FileStore", "__init__", "root_directory"),
        "mlflow.store.tracking.sqlalchemy_store": _kept_by("SqlAlchemyStore", "__init__", "db_uri artifact_root_uri"),
        "mlflow.store.model_registry.sqlalchemy_store": _kept_by("SqlAlchemyStore", "__init__", "db_uri"),
        "mlflow.store.artifact.local_artifact_repo": _kept_by("LocalArtifactRepository", _LOGGING, "artifact_dir"),
        "mlflow.store.artifact.s3_artifact_repo": _kept_by("S3ArtifactRepository", _LOGGING, "artifact_uri"),
        "mlflow.utils.rest_utils": _patch_rest,
        "wandb": _patch_wandb,
        "tensorboard.summary.writer.event_file_writer": _kept_by("EventFileWriter", "__init__", "_file_name"),
        "tensorboardX.event_file_writer": _kept_by("EventsWriter", "__init__", "_file_name"),
    }
)
