"""Reads source without importing it: what a Python definition reaches, and what its decorators say."""
