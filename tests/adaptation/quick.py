"""Settings that make a whole game cheap. Tests that use them share one cached captioner."""

QUICK = {"pretrain_epochs": 1, "n_steps": 1, "kl_items": 2}
