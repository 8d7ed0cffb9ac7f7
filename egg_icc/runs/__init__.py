"""What every game gets: groups of settings, presets, training, and a run folder."""
