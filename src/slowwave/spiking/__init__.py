"""Spike replay on NumPy arrays."""
