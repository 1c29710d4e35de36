"""The built-in methods against forgetting."""
