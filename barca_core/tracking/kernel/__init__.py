"""Sees what native code and child processes do, by having Linux stop them at each system call that names a file.

`seccomp` installs the filter. The worker's parent runs the `listener`, which writes `events` to a spool. In the worker,
`tracker` decides when a filter is needed and whom the events count for, and `interpreter` turns them into notes.
"""
