"""`barca watch`."""
