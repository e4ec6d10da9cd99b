"""Drives a run: readiness, batching, retries and claims."""
