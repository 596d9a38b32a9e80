"""The inner loops. Each runs as plain Python on small models and compiled on large ones."""
