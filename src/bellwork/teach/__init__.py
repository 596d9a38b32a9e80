"""Show the work: arithmetic, sweeps, ranges and worksheets."""
