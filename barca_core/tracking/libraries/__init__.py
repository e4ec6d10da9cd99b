"""Libraries whose native code opens files out of Python's sight. Each is patched when a step imports it."""
