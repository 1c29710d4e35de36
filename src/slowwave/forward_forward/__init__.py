"""Forward-Forward learning with separate waking and sleeping phases."""
