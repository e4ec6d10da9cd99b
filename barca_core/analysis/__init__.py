"""Reads source without importing it: the index of each file, name resolution and the digest of each definition."""
