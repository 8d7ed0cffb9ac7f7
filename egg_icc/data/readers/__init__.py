"""Readers of users' files: the one place that guesses. Files that we wrote are read strictly, by `store`."""
