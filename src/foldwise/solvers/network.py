"""Training steps for a dense network in float32: AdamW (Loshchilov and Hutter, 2019) with averaged weights.

All parameters lie in one vector: each layer's (inputs, outputs) weights and then its biases, and last a gate for each
input. A gate multiplies its input's row of the first weights, which lets the net drop a useless input in few steps.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel, subroutine

SQUARED, LOGISTIC, SOFTMAX = range(3)
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.95
WARM_UP = 20  # steps
GATE_SPEED = 2.0  # times the learning rate
RECENCY = 5.0  # the average weighs step t by about t ** (RECENCY - 1), whenever training stops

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
    gated = np.empty_like(first)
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
            np.dot(below, _block(parameters, starts[layer], n_in, n_out) if layer else gated, above)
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
            np.dot(_block(values, place, size, n_in).T, error, _block(gradient, starts[layer], n_in, n_out))
            biases = gradient[starts[layer + 1] - n_out : starts[layer + 1]]
            biases[:] = 0
            for i in range(size):
                for j in range(n_out):
                    biases[j] += error[i, j]
            if layer:
                lower = _block(errors, place, size, n_in)
                np.dot(error, _block(parameters, starts[layer], n_in, n_out).T, lower)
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
