"""Sees which files, folders and variables a step touches, and defines the state of each."""
