"""Many runs: grids, sweeps, searches and launchers."""
