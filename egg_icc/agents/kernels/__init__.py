"""The compiled CPU path: the one place with hand-written gradients for agents. `choice.py` is the way in."""
