"""Training steps for a dense network in float32: AdamW (Loshchilov and Hutter, 2019) with averaged weights.

All parameters lie in one vector: each layer's (inputs, outputs) weights and then its biases, and last a gate for each
input. A gate multiplies its input's row of the first weights, which lets the net drop a useless input in few steps.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel, subroutine

SQUARED, LOGISTIC, SOFTMAX = range(3)
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.95
WARM_UP = 20  # steps
GATE_SPEED = 2.0  # times the learning rate
RECENCY = 5.0  # the average weighs step t by about t ** (RECENCY - 1), whenever training stops
TILE_ROWS, TILE_COLUMNS = 4, 16  # their sums fit the registers of any processor with SIMD
MOST_TILED_CELLS = 2**15  # of the right factor; a larger one leaves the cache, and BLAS is quicker

F = np.float32
FAST = {"contract", "reassoc", "arcp", "nsz", "afn"}


@kernel(fastmath=FAST, error_model="numpy")
def train_steps(
    inputs: Array,
    targets: Array,
    weights: Array,
    order: Array,
    batch: int,
    loss: int,
    sizes: Array,
    vectors: Array,
    step: int,
    rate: float,
    decay: float,
    keep: Array,
    keep_offsets: Array,
) -> int:
    """Take a step for each `batch` rows of `order`, and return the number of steps so far.

    `vectors` holds the parameters, their average, the gradient and Adam's two moments. `keep` is a pool of dropout
    factors, which each step and layer reads from its own offset.
    """
    parameters, gradient = vectors[0], vectors[2]
    n_layers = len(sizes) - 1
    starts, places = np.zeros(n_layers + 1, np.int64), np.zeros(n_layers + 2, np.int64)
    for layer in range(n_layers + 1):
        places[layer + 1] = places[layer] + batch * sizes[layer]
        if layer < n_layers:
            starts[layer + 1] = starts[layer] + (sizes[layer] + 1) * sizes[layer + 1]
    values, slopes, errors = np.empty(places[-1], F), np.empty(places[-1], F), np.empty(places[-1], F)
    gates, gate_gradient = parameters[starts[-1] :], gradient[starts[-1] :]
    first, first_gradient = _block(parameters, 0, sizes[0], sizes[1]), _block(gradient, 0, sizes[0], sizes[1])
    gated, spare = np.empty_like(first), np.empty(starts[-1], F)
    for number in range((len(order) + batch - 1) // batch):
        rows = order[number * batch : (number + 1) * batch]
        size = len(rows)
        below = _block(values, 0, size, sizes[0])
        for i in range(size):
            row = inputs[rows[i]]
            for j in range(len(row)):
                below[i, j] = row[j]
        for i in range(len(first)):
            gate = gates[i]
            for j in range(first.shape[1]):
                gated[i, j] = gate * first[i, j]

        for layer in range(n_layers):
            n_in, n_out, place = sizes[layer], sizes[layer + 1], places[layer + 1]
            above = _block(values, place, size, n_out)
            _product(below, _block(parameters, starts[layer], n_in, n_out) if layer else gated, above)
            biases = parameters[starts[layer + 1] - n_out : starts[layer + 1]]
            for i in range(size):
                for j in range(n_out):
                    above[i, j] += biases[j]
            if layer < n_layers - 1:
                _activate(values[place : place + size * n_out], slopes[place:], keep[keep_offsets[number, layer] :])
            below = above

        error = _block(errors, places[n_layers], size, sizes[-1])
        _output_error(below, targets, weights, rows, loss, F(1 / batch), error)
        for layer in range(n_layers - 1, -1, -1):
            n_in, n_out, place = sizes[layer], sizes[layer + 1], places[layer]
            _product(_block(values, place, size, n_in).T, error, _block(gradient, starts[layer], n_in, n_out))
            biases = gradient[starts[layer + 1] - n_out : starts[layer + 1]]
            biases[:] = 0
            for i in range(size):
                for j in range(n_out):
                    biases[j] += error[i, j]
            if layer:
                lower = _block(errors, place, size, n_in)
                matrix, turned = _block(parameters, starts[layer], n_in, n_out), _block(spare, 0, n_out, n_in)
                for j in range(n_out):
                    for i in range(n_in):
                        turned[j, i] = matrix[i, j]
                _product(error, turned, lower)
                flat, slope = errors[place : place + size * n_in], slopes[place:]
                for i in range(len(flat)):
                    flat[i] *= slope[i]
                error = lower
        for i in range(len(first)):
            gate, total = gates[i], F(0)
            for j in range(first.shape[1]):
                total += first_gradient[i, j] * first[i, j]
                first_gradient[i, j] *= gate
            gate_gradient[i] = total

        step += 1
        now = rate * min(1.0, step / WARM_UP)
        for layer in range(n_layers):
            # Scaled by the fan-in, one learning rate suits every width.
            _adam(vectors, starts[layer], starts[layer + 1], step, now / np.sqrt(sizes[layer]), now * decay)
        _adam(vectors, starts[-1], len(parameters), step, now * GATE_SPEED, now * decay)
    return step


@subroutine()
def _block(vector: Array, start: int, rows: int, columns: int) -> Array:
    return vector[start : start + rows * columns].reshape(rows, columns)


@subroutine(error_model="numpy")
def _product(left: Array, right: Array, out: Array) -> None:
    """out = left @ right. BLAS first copies both factors, which for small ones takes as long as the arithmetic."""
    rows, columns = out.shape
    if rows < TILE_ROWS or columns < TILE_COLUMNS or right.size > MOST_TILED_CELLS:
        np.dot(left, right, out)
        return
    for j in range(0, columns, TILE_COLUMNS):
        for i in range(0, rows, TILE_ROWS):
            # A last tile that would stick out overlaps the one before.
            _tile(left, right, out, min(i, rows - TILE_ROWS), min(j, columns - TILE_COLUMNS))  # type: ignore[call-arg]


@intrinsic
def _tile(typing: Any, left: Any, right: Any, out: Any, row: Any, column: Any) -> Any:
    """Write the tile of left @ right that starts at this row and column."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector, index = ir.VectorType(ir.FloatType(), TILE_COLUMNS), ir.IntType(32)
        arrays = [context.make_array(signature.args[at])(context, builder, values[at]) for at in range(3)]
        rows, first = [builder.add(values[3], values[3].type(step)) for step in range(TILE_ROWS)], values[4]

        def address(at: int, i: Any, j: Any, kind: Any) -> Any:
            cell = cgutils.get_item_pointer(context, builder, signature.args[at], arrays[at], [i, j])
            return builder.bitcast(cell, kind.as_pointer())

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[1].shape, 0)) as loop:
            across = builder.load(address(1, loop.index, first, vector), align=4)
            for i, total in zip(rows, sums, strict=True):
                factor = builder.load(address(0, i, loop.index, ir.FloatType()))
                factors = builder.insert_element(vector(ir.Undefined), factor, index(0))
                factors = builder.shuffle_vector(factors, factors, ir.VectorType(index, TILE_COLUMNS)(None))
                term = builder.fmul(factors, across, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(2, i, first, vector), align=4)

    return types.void(left, right, out, types.intp, types.intp), emit


@subroutine(fastmath=FAST, error_model="numpy")
def _activate(values: Array, slopes: Array, keep: Array) -> None:
    """The activation z (1 + z / sqrt(1 + z^2)) / 2: shaped like GELU, with no exponential, so that it vectorises."""
    for i in range(len(values)):
        z = values[i]
        inverse = F(1) / np.sqrt(F(1) + z * z)
        sign = z * inverse
        factor = F(0.5) * keep[i]
        values[i] = factor * z * (F(1) + sign)
        slopes[i] = factor * (F(1) + sign + sign * inverse * inverse)


@subroutine(fastmath=FAST, error_model="numpy")
def _output_error(raw: Array, targets: Array, weights: Array, rows: Array, loss: int, scale: float, out: Array) -> None:
    for i in range(len(rows)):
        target, weight = targets[rows[i]], weights[rows[i]] * scale
        if loss == SQUARED:
            out[i, 0] = weight * (raw[i, 0] - target)
        elif loss == LOGISTIC:
            out[i, 0] = weight * (F(1) / (F(1) + np.exp(min(-raw[i, 0], F(25)))) - target)
        else:
            top, total = raw[i, 0], F(0)
            for k in range(raw.shape[1]):
                top = max(top, raw[i, k])
            for k in range(raw.shape[1]):
                out[i, k] = np.exp(max(raw[i, k] - top, F(-25)))
                total += out[i, k]
            for k in range(raw.shape[1]):
                out[i, k] *= weight / total
            out[i, int(target)] -= weight


@subroutine(fastmath=FAST, error_model="numpy")
def _adam(vectors: Array, start: int, stop: int, step: int, rate: float, shrink: float) -> None:
    parameters, average, gradient = vectors[0][start:stop], vectors[1][start:stop], vectors[2][start:stop]
    means, squares = vectors[3][start:stop], vectors[4][start:stop]
    speed = F(rate * np.sqrt(1 - SQUARES_MOMENTUM**step) / (1 - MOMENTUM**step))
    kept, newest = F(max(0.0, 1 - shrink)), F(RECENCY / (step + RECENCY - 1))
    for i in range(len(parameters)):
        slope = gradient[i] + F(1e-15)  # keeps the moments of idle weights out of the slow denormal range
        means[i] += F(1 - MOMENTUM) * (slope - means[i])
        squares[i] += F(1 - SQUARES_MOMENTUM) * (slope * slope - squares[i])
        parameters[i] = kept * parameters[i] - speed * means[i] / (np.sqrt(squares[i]) + F(1e-8))
    for i in range(len(parameters)):
        average[i] += newest * (parameters[i] - average[i])
