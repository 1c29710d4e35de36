"""What a memory keeps of a classifier, and how a night on one is judged."""
