"""The repeated reference game: its partners, its record, its runs and their statistics."""
