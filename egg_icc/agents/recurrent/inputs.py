"""What a step's symbols add to the gates, and its gradient.

A symbol is given by its number, or as `shares` `[rows, V]` of all symbols, or both. With both, the number gives the
value, and the shares only take the gradient.
"""

import numpy as np

from egg_icc.agents.kernels import matrices
from egg_icc.agents.kernels.compiling import run
from egg_icc.agents.recurrent.memory import zeros
from egg_icc.agents.recurrent.products import Affine, OuterSum, add_to_rows, outer_product, transposed


class Inputs:
    """A symbol's embedding, times the cell's input weight.

    For a small vocabulary the two are multiplied beforehand, so that a symbol's inputs are a row of one `table`.
    For a large one the table is the embeddings, and each step applies the weight. Shares may leave out the table's
    last rows, such as the start symbol's.
    """

    def __init__(
        self, embeddings: np.ndarray, weight: np.ndarray, bias: np.ndarray, n_rows: int, n_shares: int
    ) -> None:
        """`n_rows` symbols will come in all, with `n_shares` shares each, or with none."""
        self.embeddings = embeddings
        self.weight = weight
        self.n_shares = n_shares
        n_gates, width = weight.shape
        cost_beforehand = len(embeddings) * weight.size + n_rows * n_shares * n_gates
        cost_each_step = n_rows * weight.size + n_rows * n_shares * width
        self.is_projected = cost_beforehand <= cost_each_step
        if self.is_projected:
            self.table = transposed(Affine(embeddings.T)(weight))  # that spares transposing the larger of the two
            self._biased_table = self.table + bias
            self._mix = Affine(self.table[:n_shares], bias)
        else:
            self.table = embeddings
            self._mix = Affine(embeddings[:n_shares])
            self._project = Affine(weight.T, bias)

    def __call__(self, symbols: np.ndarray | None, shares: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Some rows `[n, G]`, and which of them each symbol takes."""
        if self.is_projected and symbols is not None:
            return self._biased_table, symbols
        rows = self.from_table(symbols, shares)
        return rows if self.is_projected else self._project(rows), np.arange(len(rows))

    def from_table(self, symbols: np.ndarray | None, shares: np.ndarray | None) -> np.ndarray:
        if symbols is not None:
            return self.table[symbols]
        assert shares is not None
        return self._mix(shares)


class InputGradients:
    """Gathers the gradients of `Inputs`, step by step."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._d_table = zeros(*inputs.table.shape)
        self._d_mixed_table = OuterSum(inputs.n_shares, inputs.table.shape[1])
        self._d_weight = OuterSum(*inputs.weight.shape)
        self._d_bias = zeros(len(inputs.weight))
        self._through_weight = Affine(inputs.weight)
        self._through_table = Affine(inputs.table[: inputs.n_shares].T)

    def add(self, symbols: np.ndarray | None, shares: np.ndarray | None, d_gates: np.ndarray) -> np.ndarray | None:
        """Take one step's gradient `[rows, G]`. If the step has shares, return theirs."""
        if symbols is None or not self._inputs.is_projected:  # else the table's gradient holds this sum
            run(matrices.add_sum, self._d_bias, d_gates)
        d_rows = d_gates
        if not self._inputs.is_projected:
            self._d_weight.add(d_gates, self._inputs.from_table(symbols, shares))
            d_rows = self._through_weight(d_gates)
        if symbols is not None:
            add_to_rows(self._d_table, symbols, d_rows)
        elif shares is not None:
            self._d_mixed_table.add(shares, d_rows)
        return None if shares is None else self._through_table(d_rows)

    def totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those of the embeddings, the weight and the bias."""
        if self._inputs.is_projected:
            run(matrices.add_sum, self._d_bias, self._d_table)
        self._d_table[: self._inputs.n_shares] += self._d_mixed_table.total()
        if not self._inputs.is_projected:
            return self._d_table, self._d_weight.total(), self._d_bias
        d_weight = outer_product(self._d_table, self._inputs.embeddings)
        return self._through_weight(self._d_table), d_weight, self._d_bias
