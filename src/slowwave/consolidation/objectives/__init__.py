"""What a night lowers and how it is scored, for each kind of model."""
