"""Helpers that know nothing of values or types."""
