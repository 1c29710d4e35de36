"""The interactive page and its small server."""
