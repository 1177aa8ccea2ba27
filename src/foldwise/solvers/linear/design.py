"""The matrix of a linear model, read in blocks so that a million rows need no second copy."""

from collections.abc import Callable, Iterator

import numpy as np

from foldwise.arrays import Array

EPSILON = float(np.finfo(np.float64).eps)
_BLOCK_CELLS = 2**15
_KEPT_CELLS = 2**23


class DesignMatrix:
    """Centred float64 columns and then one for the intercept: ones, or zeros where there is none."""

    def __init__(self, x: Array, weights: Array | None, intercept: bool, checkpoint: Callable[[], None]) -> None:
        self.x = x
        self.rows, self.columns = x.shape
        self.weights = np.ones(self.rows) if weights is None else np.ascontiguousarray(weights, dtype=np.float64)
        self._is_weighted = weights is not None
        self.total = float(self.weights.sum())
        self.intercept = intercept
        self.checkpoint = checkpoint
        # Never a power of two: the columns of such a block evict each other from the cache, and it fills 6x slower.
        self._slices = list(slices(self.rows, int(np.clip(_BLOCK_CELLS // (self.columns + 1), 512, 2**12)) | 8))
        self._kept: list[Array] = []
        self.centre = np.zeros(self.columns)
        if intercept:
            self.centre += sum(self.weights[rows] @ x[rows] for rows in self._slices) / self.total

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        for position, rows in enumerate(self._slices):
            self.checkpoint()
            if position < len(self._kept):
                yield rows, self._kept[position]
                continue
            block = np.empty((rows.stop - rows.start, self.columns + 1), order="F")  # BLAS is quicker on it
            np.subtract(self.x[rows], self.centre, out=block[:, :-1])
            block[:, -1] = self.intercept
            if rows.stop * self.columns <= _KEPT_CELLS:
                self._kept.append(block)
            yield rows, block

    def weighted_blocks(self, y: Array) -> Iterator[Array]:
        """Blocks of the columns and then of `y`, each row times the root of its weight."""
        for rows, block in self.blocks():
            joined = np.concatenate([block[:, :-1], y[rows]], axis=1)
            joined *= np.sqrt(self.weights[rows, None])
            yield joined

    def moments(self, y: Array) -> tuple[Array, Array]:
        """X'WX and X'Wy."""
        gram, products = np.zeros((self.columns, self.columns)), np.zeros((self.columns, y.shape[1]))
        for rows in self._slices:
            self.checkpoint()
            block, own = self.x[rows] - self.centre, y[rows]
            if self._is_weighted:
                roots = np.sqrt(self.weights[rows, None])
                block, own = np.multiply(block, roots, out=block), own * roots
            gram += block.T @ block
            products += block.T @ own
        return gram, products

    def mean(self, y: Array) -> Array:
        """The intercept of a least-squares fit to the centred columns."""
        return self.intercept * (self.weights @ y) / self.total

    def subset(self, columns: Array) -> "DesignMatrix":
        return DesignMatrix(self.x[:, columns], self.weights, self.intercept, self.checkpoint)

    def uncentred(self, models: Array) -> Array:
        """Coefficients (..., columns + 1) for the columns as they were given."""
        shifted = models.copy()
        shifted[..., -1] -= models[..., :-1] @ self.centre
        return shifted

    def in_row_space(self, solve: Callable[["DesignMatrix"], Array]) -> Array:
        """Solve an L2-penalised problem in no more columns than rows: its solution is a combination of the rows."""
        if self.columns <= self.rows:
            return solve(self)
        kernel = np.zeros((self.rows, self.rows))
        for _, part in self._column_blocks():
            kernel += part @ part.T
        values, vectors = np.linalg.eigh(kernel)
        kept = values > values[-1] * self.rows * EPSILON
        roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
        small = solve(DesignMatrix(vectors * roots, self.weights, self.intercept, self.checkpoint))
        by_row = (small[..., :-1] / roots).reshape(small[..., 0].size, len(roots)) @ vectors.T
        models = np.empty((*small.shape[:-1], self.columns + 1))
        for columns, part in self._column_blocks():
            models[..., columns] = (by_row @ part).reshape(*small.shape[:-1], -1)
        models[..., -1] = small[..., -1]
        return models

    def _column_blocks(self) -> Iterator[tuple[slice, Array]]:
        for columns in slices(self.columns, 512):
            self.checkpoint()
            yield columns, self.x[:, columns] - self.centre[columns]


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, length)) for start in range(0, length, step))
