"""The models that can adapt, and how they are pretrained and decoded."""
