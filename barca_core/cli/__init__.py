"""The command line: one small file per command, and rendering."""

from barca_core.cli import bytecode

bytecode.install()
