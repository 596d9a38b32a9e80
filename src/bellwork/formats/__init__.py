"""Models and results in files: one module for each format."""
