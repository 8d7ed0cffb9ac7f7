"""TRE as its definition reads: one recursive tree for each item, with autograd and torch's RMSprop."""

import torch
import torch.nn.functional as F

from egg_icc.metrics.tree_descent import initial_composition


def plain_tre(trees, targets, steps, seed):
    """`trees` lists each item's leaves, and `targets` is one-hot `[n, V, L]`."""
    targets = torch.from_numpy(targets)
    starts = torch.tensor(initial_composition(targets.shape[2], seed), dtype=targets.dtype)
    left, right = ([part.clone().requires_grad_() for part in (start[:-1].T, start[-1])] for start in starts)
    trees = [tree.tolist() for tree in trees]
    matrices = {leaf: torch.zeros_like(targets[0], requires_grad=True) for tree in trees for leaf in tree}

    def compose(tree):
        if len(tree) == 1:
            return matrices[tree[0]]
        return F.linear(matrices[tree[0]], *left) + F.linear(compose(tree[1:]), *right)

    optimizer = torch.optim.RMSprop([*matrices.values(), *left, *right], lr=0.01)
    for _ in range(steps):
        optimizer.zero_grad()
        error = sum((compose(tree) - target).abs().sum() for tree, target in zip(trees, targets, strict=True))
        error.backward()
        optimizer.step()
    return error.item() / len(trees)
