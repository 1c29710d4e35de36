"""The scikit-learn classes and their model file."""
