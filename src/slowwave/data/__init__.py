"""Data sets, task splits and users' files."""
