"""Shares results, pins and history between machines, through any store."""
