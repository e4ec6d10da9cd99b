"""Exports results to the files and datasets that `@sink` names."""
