"""Users' files and data frames, as records."""
