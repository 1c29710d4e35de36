"""Running cells: here, in several processes, on a cluster, or as a search."""
