"""From users' columns and images to a network's input."""
