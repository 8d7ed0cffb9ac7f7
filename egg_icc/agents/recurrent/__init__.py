"""A fast path for torch's recurrent cells on the CPU. It serves EGG's own modules and `DualRoleAgent` alike.

Read it from the top: `choice.py` says when it applies, `cell.py` what it offers, and `passes.py` loops over a message.
One step is in `inputs.py` and `steps.py`, which call `products.py` and the gates of `kernels/cells.py`.
`pruning.py` finds the work that can be left out.

B is the batch, L the length, V the vocabulary, E the size of an embedding, H that of a state, and G that of all gates.
"""
