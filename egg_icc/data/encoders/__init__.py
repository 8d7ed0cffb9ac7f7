"""Frozen, pretrained networks that turn picture files into vectors."""
