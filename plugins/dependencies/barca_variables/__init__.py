"""Environment variables as dependencies of a step."""
