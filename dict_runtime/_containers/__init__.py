"""The typed containers."""
