"""Run hashes, recorded reads, and the decision between a cached result and a run."""
