"""A name that the command line still imports."""

Edition = object
