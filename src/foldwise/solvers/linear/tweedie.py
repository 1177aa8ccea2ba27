"""Poisson and Tweedie regression with a log link: minimise sum w deviance(y, exp(Xb)) + alpha |b|^2.

Newton's method, from the strongest penalty to the weakest, each starting at the last solution.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.linear.design import DesignMatrix
from foldwise.solvers.linear.line_search import MAX_STEPS, backtrack

_TOLERANCE = 1e-6  # of the gain that a step promises, for each row; the step is still taken
_LEAST_PENALTY = 1e-9  # for each row: it keeps the steps finite where columns repeat or a category has only zeros


def tweedie_path(design: DesignMatrix, y: Array, alphas: Array, power: float) -> tuple[Array, bool]:
    """Models (alphas, 1, columns + 1) for `y` of mean near 1 and a power in [1, 2), and whether all converged."""
    converged = []

    def solve(tall: DesignMatrix) -> Array:
        problem = _Problem(tall, y, power)
        models = np.empty((len(alphas), 1, tall.columns + 1))
        for position in np.argsort(-alphas, kind="stable"):
            converged.append(problem.minimise(alphas[position]))
            models[position, 0] = problem.model
        return models

    return design.in_row_space(solve), all(converged)


class _Problem:
    """The current model, with half its deviance (but for a constant) and that one's derivatives."""

    def __init__(self, design: DesignMatrix, y: Array, power: float) -> None:
        self.design, self.y, self.power = design, y, power
        self.model = np.zeros(design.columns + 1)
        self.loss, self.gradient, self.hessian = self._at(self.model)

    def minimise(self, alpha: float) -> bool:
        penalty = np.append(np.full(self.design.columns, alpha), 0.0) + _LEAST_PENALTY * self.design.total

        def objective(model: Array) -> tuple[float, tuple[float, Array, Array]]:
            found = self._at(model)
            return found[0] + penalty @ model**2 / 2, found

        for _step in range(MAX_STEPS):
            slope = self.gradient + penalty * self.model
            step = -np.linalg.solve(self.hessian + np.diag(penalty), slope)
            value = self.loss + penalty @ self.model**2 / 2 + 1e-12 * self.design.total  # with room for rounding
            if found := backtrack(objective, self.model, step, value, -step @ slope):
                self.model, _, (self.loss, self.gradient, self.hessian) = found
            if -step @ slope < _TOLERANCE * self.design.total:
                return True
            if not found:
                break
        return False

    def _at(self, model: Array) -> tuple[float, Array, Array]:
        loss, gradient, hessian = 0.0, np.zeros(len(model)), np.zeros((len(model), len(model)))
        up, down = 2 - self.power, 1 - self.power
        for rows, block in self.design.blocks():
            logs, weights = np.clip(block @ model, -60, 60), self.design.weights[rows]
            rising, falling = weights * np.exp(up * logs), weights * self.y[rows]
            if down:
                falling *= np.exp(down * logs)
            loss += rising.sum() / up - (falling.sum() / down if down else falling @ logs)
            gradient += (rising - falling) @ block
            scaled = block * np.sqrt(up * rising - down * falling)[:, None]
            hessian += scaled.T @ scaled
        return loss, gradient, hessian
