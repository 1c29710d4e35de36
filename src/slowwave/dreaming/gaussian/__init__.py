"""Classes as mixtures of low-rank Gaussians."""
