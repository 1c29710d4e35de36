"""Finding, fetching and decoding the public data sets."""
