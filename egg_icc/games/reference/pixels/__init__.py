"""What the reference game needs for agents that look at raw pixels."""
