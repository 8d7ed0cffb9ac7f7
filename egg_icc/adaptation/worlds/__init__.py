"""What a repeated game is about: generated scenes, or a user's pictures."""
