"""The games that run from the command line. Each has `main(params)`, as EGG's nest expects."""
