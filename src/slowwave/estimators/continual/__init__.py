"""The continual classifier, its training and its model file."""
