"""Forward-Forward under sleep deprivation."""
