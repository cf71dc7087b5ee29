"""Whether a value fits a type."""
