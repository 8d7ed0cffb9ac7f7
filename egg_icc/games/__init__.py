"""A game is a folder here. Each has `main(params)`, as EGG's nest expects."""
