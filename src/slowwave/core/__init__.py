"""What every part uses: errors, checks, storage, metrics, the optimiser and matrix products."""
