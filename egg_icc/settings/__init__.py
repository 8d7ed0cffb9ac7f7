"""Flags, each game's config, presets and folder names. Nothing here imports torch."""
