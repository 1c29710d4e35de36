"""Learning tasks one after another, and the methods that fight forgetting."""
