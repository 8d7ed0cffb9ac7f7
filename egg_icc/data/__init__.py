"""Items, their splits, and the rounds that are drawn from them."""
