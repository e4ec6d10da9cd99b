"""Stores what steps return, and gives it back exactly."""
