"""The product that conjugate gradients spend their time on, apart so that prediction needs no numba."""

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel


@kernel(fastmath=True)
def hessian_product(
    values: Array, columns: Array, starts: Array, centre: Array, intercept: float, curvature: Array, direction: Array
) -> Array:
    """Z' diag(curvature) Z direction as one column, where Z is a CSR matrix less `centre`, then the intercept.

    Each row is read once, for both products.
    """
    width, shift, total = len(centre), intercept * direction[-1], 0.0
    for j in range(width):
        shift -= centre[j] * direction[j]
    product = np.zeros(width + 1)
    for row in range(len(curvature)):
        score = shift
        for cell in range(starts[row], starts[row + 1]):
            score += values[cell] * direction[columns[cell]]
        score *= curvature[row]
        total += score
        for cell in range(starts[row], starts[row + 1]):
            product[columns[cell]] += score * values[cell]
    for j in range(width):
        product[j] -= centre[j] * total
    product[width] = intercept * total
    return product.reshape(-1, 1)
