"""Records the files, folders, variables and other things that a step reads and writes.

Each source of events (`python_io`, `variables`, `imports`, `libraries`, `children`) tells one `Recorder`, which notes
them in the running step's `StepAccesses`. The worker deals with `Tracker` alone.
"""
