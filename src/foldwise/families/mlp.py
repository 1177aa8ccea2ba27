"""A dense neural net. Averaging the weights takes the place of a falling learning rate, so no step depends on how
many epochs will follow, and one run serves every number of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.families import staged
from foldwise.families.base import Effort, Params, Shape, State, TrainingSet
from foldwise.families.embedding import embed, fit_embedding, squash

PARAMETERS = {
    "epochs": (40, staged.whole(1, 100_000)),
    "width": (128, staged.whole(1, 4_096)),
    "layers": (2, staged.whole(1, 16)),
    "learning_rate": (0.05, staged.SHARE),
    "weight_decay": (0.02, staged.NOT_NEGATIVE),
    "dropout": (0.1, staged.number("a number from 0 to 0.9", lambda value: 0 <= value <= 0.9)),
    "batch": (128, staged.whole(1, 65_536)),
    "steps": (4, staged.whole(0, 64)),
}
PRODUCTS_PER_CALL = 1_000_000_000  # rows times weights between checkpoints
CELLS_PER_BLOCK = 100_000  # of a forward pass, to stay in the processor's cache
DROPOUT_OFFSETS = 16_384


class Mlp(staged.StagedFamily):
    name = "mlp"
    form = "scaled"
    axes = ("epochs",)
    longest = 2_000

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        epochs = min(100, max(3, 200_000 / shape.rows)) / (4 if effort == "quick" else 1)
        return staged.stages({"steps": 4 if shape.columns < 200 else 0}, "epochs", epochs, 6)

    def simplicity(self, params: Params) -> tuple[float, ...]:
        full = self.defaults | params
        return full["layers"] * full["width"], full["epochs"], -full["weight_decay"], -full["dropout"]

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        full = self.defaults | candidates[0]
        weights = full["width"] * (shape.columns * (1 + full["steps"]) + full["width"] * (full["layers"] - 1))
        return self.length(candidates) * shape.rows * weights * 1e-10

    def predict_paths(
        self, train: TrainingSet, x: Array, paths: Sequence[dict[int, Params]]
    ) -> Iterator[tuple[int, Array]]:
        for path in paths:
            run, done = _Run(train, next(iter(path.values()))), 0
            for position, params in sorted(path.items(), key=lambda item: item[1]["epochs"]):
                run.advance(params["epochs"] - done)
                done = params["epochs"]
                yield position, _forward(run.state(), x, np.float32, train.checkpoint)

    def fit(self, train: TrainingSet, params: Params) -> State:
        full = self.defaults | params
        run = _Run(staged.weighted(train, full["class_weight"]), full)
        run.advance(full["epochs"])
        return run.state()

    def predict(self, state: State, x: Array) -> Array:
        try:
            # In float32 a row's answer would depend visibly on its place in the batch.
            return _forward(state, x, np.float64, lambda: None)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(
                "The model's network is damaged. Copy the model file again, or train a new one."
            ) from error

    def logits(self, raw: Array, n_classes: int) -> Array:
        return staged.margin_logits(raw)


class _Run:
    """A net in training."""

    def __init__(self, train: TrainingSet, params: Params) -> None:
        self.train, self.params, self.rng, self.step = train, params, np.random.default_rng(train.seed), 0
        self.embedding = fit_embedding(train.x, params["steps"], self.rng)
        n_inputs, rows = len(self.embedding["source"]), len(train.y)
        self.sizes = np.array([n_inputs, *[params["width"]] * params["layers"], staged.n_outputs(train.n_classes)])
        self.batch = min(params["batch"], rows)
        self.weights = np.ones(rows, np.float32) if train.weights is None else train.weights.astype(np.float32)
        self.centre, self.spread = (0.0, 1.0) if train.n_classes else (train.y.mean(), train.y.std())
        self.targets = ((train.y - self.centre) / (self.spread or 1)).astype(np.float32)

        self.vectors = np.zeros((5, ((self.sizes[:-1] + 1) * self.sizes[1:]).sum() + n_inputs), np.float32)
        *hidden, (_, output_biases) = self._layers(self.vectors[0])
        for matrix, biases in hidden:
            matrix[:] = self.rng.standard_normal(matrix.shape, np.float32) * math.sqrt(INIT / len(matrix))
            biases[:] = self.rng.uniform(-0.5, 0.5, len(biases))
        output_biases[:] = self._prior()
        self.vectors[0, -n_inputs:] = 1
        kept = self.rng.random(self.batch * params["width"] + DROPOUT_OFFSETS) >= params["dropout"]
        self.keep = (kept / (1 - params["dropout"])).astype(np.float32)

        self.rows_per_call = self.batch * max(
            1, PRODUCTS_PER_CALL // (self.batch * max(self.vectors.shape[1], 128 * n_inputs))
        )
        self.inputs = None
        if 8 * rows * n_inputs < train.memory:
            self.inputs = np.empty((rows, n_inputs), np.float32)
            for block in _blocks(rows, n_inputs, train.checkpoint):
                self.inputs[block] = embed(self.embedding, train.x[block], np.float32)

    def advance(self, epochs: int) -> None:
        for _ in range(epochs):
            order = self.rng.permutation(len(self.targets))
            for start in range(0, len(order), self.rows_per_call):
                self.train.checkpoint()
                self._learn(order[start : start + self.rows_per_call])

    def state(self) -> State:
        average = self.vectors[1].copy()
        layers = self._layers(average)
        layers[0][0][:] *= average[-self.sizes[0] :, None]
        state = self.embedding | {"layers": len(layers), "mean": float(self.centre), "spread": float(self.spread)}
        for number, (matrix, biases) in enumerate(layers):
            state |= {f"weights_{number}": matrix, f"biases_{number}": biases}
        return state

    def _learn(self, rows: Array) -> None:
        from foldwise.solvers.network import LOGISTIC, SOFTMAX, SQUARED, train_steps

        if self.inputs is None:
            inputs = embed(self.embedding, self.train.x[rows], np.float32)
            data = inputs, self.targets[rows], self.weights[rows], np.arange(len(rows))
        else:
            data = self.inputs, self.targets, self.weights, rows
        loss = {0: SQUARED, 2: LOGISTIC}.get(self.train.n_classes, SOFTMAX)
        offsets = self.rng.integers(DROPOUT_OFFSETS, size=(math.ceil(len(rows) / self.batch), self.params["layers"]))
        rate, decay = float(self.params["learning_rate"]), float(self.params["weight_decay"])
        self.step = train_steps(
            *data, self.batch, loss, self.sizes, self.vectors, self.step, rate, decay, self.keep, offsets
        )

    def _layers(self, vector: Array) -> list[tuple[Array, Array]]:
        layers, start = [], 0
        for n_in, n_out in pairwise(self.sizes):
            block = vector[start : start + (n_in + 1) * n_out].reshape(n_in + 1, n_out)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers

    def _prior(self) -> Array | float:
        if not self.train.n_classes:
            return 0.0
        logs = np.log(np.bincount(self.train.y, self.weights, self.train.n_classes) + 0.5)
        return logs[1] - logs[0] if len(logs) == 2 else logs - logs.mean()


INIT = 2.0


def _blocks(rows: int, width: int, checkpoint: Callable[[], None]) -> Iterator[slice]:
    step = max(64, CELLS_PER_BLOCK // width)
    for start in range(0, rows, step):
        checkpoint()
        yield slice(start, start + step)


def _forward(state: State, x: Array, dtype: type, checkpoint: Callable[[], None]) -> Array:
    layers = [(state[f"weights_{number}"], state[f"biases_{number}"]) for number in range(state["layers"])]
    raw = np.empty((len(x), len(layers[-1][1])))
    for block in _blocks(len(x), max(layers[0][0].shape), checkpoint):
        values = embed(state, x[block], dtype)
        for number, (matrix, biases) in enumerate(layers):
            if number:
                gate = squash(values)
                gate += 1
                values *= gate
                values *= 0.5
            values = values @ matrix
            values += biases
        raw[block] = values
    return (raw[:, 0] if raw.shape[1] == 1 else raw) * state["spread"] + state["mean"]


FAMILY = Mlp(PARAMETERS)
