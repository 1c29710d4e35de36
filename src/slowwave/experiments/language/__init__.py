"""Fine-tuning a language model, and the ways to keep what it knew."""
