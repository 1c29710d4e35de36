"""Plots and HTML, from stored results alone."""
