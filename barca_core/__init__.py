"""The orchestrator behind the `barca` command. docs/architecture.md maps its layers."""

__version__ = "0.2.0"
