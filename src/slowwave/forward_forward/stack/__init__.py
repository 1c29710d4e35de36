"""Many small Forward-Forward networks, trained as one."""
