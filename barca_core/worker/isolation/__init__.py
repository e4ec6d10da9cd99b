"""Tells whether a step has left its process as it found it. `monitor` is the way in."""
