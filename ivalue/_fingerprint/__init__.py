"""Fingerprints: the frozen encoding, and how values are read for it."""
