"""Experiments: their settings, protocols, store and runner."""
