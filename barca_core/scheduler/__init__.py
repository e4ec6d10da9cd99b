"""Drives a run. `state` knows what is ready, `loop` carries that out, and `pool` gives the steps to workers."""
