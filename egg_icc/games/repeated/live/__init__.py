"""The repeated game in a browser."""
