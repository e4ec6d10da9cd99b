"""The nodes of a project: read from source, checked, connected and hashed."""
