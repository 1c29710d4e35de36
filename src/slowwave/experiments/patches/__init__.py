"""The four pictures: the smallest network that forgets and recovers."""
