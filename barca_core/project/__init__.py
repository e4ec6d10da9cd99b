"""The project's root, its settings and its pipeline files."""
