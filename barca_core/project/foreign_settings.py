"""The settings that the Rust barca has or had and this one lacks. Going on without them would mislead."""

_ONE_STORE = "Name the store with `[remote] uri` or BARCA_REMOTE_URI. Results go to <uri>/<env>/artifacts/."
_NO_SHARED_HISTORY = "Remove it. A remote store shares results by itself, and each machine keeps its own history."

# What to do about each key of barca.toml, and each variable.
FOREIGN = {
    "remote.artifacts_uri": _ONE_STORE,
    "remote.state": _NO_SHARED_HISTORY,
    "remote.state_uri": _NO_SHARED_HISTORY,
    "remote.push_retries": _NO_SHARED_HISTORY,
    "BARCA_ARTIFACT_URI": _ONE_STORE,
    "BARCA_STATE": _NO_SHARED_HISTORY,
    "BARCA_STATE_URI": _NO_SHARED_HISTORY,
    "BARCA_PUSH_RETRIES": _NO_SHARED_HISTORY,
}
