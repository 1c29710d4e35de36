"""What is remembered of a language model, and the repair of a finished fine-tune."""
