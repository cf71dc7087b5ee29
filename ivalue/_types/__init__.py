"""Types, and how they are read from annotations, from text and from values."""
