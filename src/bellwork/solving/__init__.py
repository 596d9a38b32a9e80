"""From a model to its solution: one driver, a file for each criterion, and small methods."""
