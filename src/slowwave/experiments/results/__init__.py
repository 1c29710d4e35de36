"""Stored runs, and the published figures beside them."""
