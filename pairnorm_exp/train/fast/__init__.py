"""Fast paths, which give the numbers of the plain training loop in less time."""
