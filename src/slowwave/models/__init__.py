"""All that touches a user's model: checking it, running it, splitting it and growing it."""
