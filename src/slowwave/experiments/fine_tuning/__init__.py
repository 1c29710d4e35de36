"""Does sleep work in a large network that is itself being trained?"""
