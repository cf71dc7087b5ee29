"""Device, and how devices are spelt."""
