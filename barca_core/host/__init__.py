"""The plugin host: hooks, interfaces and the registry. It knows no plugin by name."""
