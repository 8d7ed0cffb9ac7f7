"""Many runs: grids, the paper's search, launchers and statistics."""
