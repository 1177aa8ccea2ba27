"""A dense neural net. Averaging the weights takes the place of a falling learning rate, so no step depends on how
many epochs will follow, and one run serves every number of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.families import staged
from foldwise.families.base import Effort, Params, Shape, State, TrainingSet
from foldwise.families.mlp.embedding import embed, fit_embedding, squash
from foldwise.families.timings import TIMINGS

PARAMETERS = {
    "epochs": (40, staged.whole(1, 100_000)),
    "width": (64, staged.whole(1, 4_096)),
    "layers": (3, staged.whole(1, 16)),
    "learning_rate": (0.04, staged.SHARE),
    "weight_decay": (0.01, staged.NOT_NEGATIVE),
    "dropout": (0.0, staged.number("a number from 0 to 0.9", lambda value: 0 <= value <= 0.9)),
    "batch": (64, staged.whole(1, 65_536)),
    "nets": (1, staged.whole(1, 64)),
    "steps": (5, staged.whole(0, 64)),
}
_T = TIMINGS["mlp"]
PRODUCTS_PER_CALL = 1_000_000_000  # rows times weights between checkpoints
ROWS_PER_CALL = 50_000
CELLS_PER_BLOCK = 100_000  # of a forward pass, to stay in the processor's cache
DROPOUT_OFFSETS = 16_384


class Mlp(staged.StagedFamily):
    name = "mlp"
    form = "scaled"
    label = "neural network"
    queue, prediction_cost = (1.6, 2.5), 0.005
    skewed_forms = ("log", None)
    axes = ("epochs",)
    longest = 2_000

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        count, pace = {"quick": (1, 0.3), "normal": (2, 1.0), "thorough": (4, 1.0)}[effort]
        allowance = 0.5 * pace * max(1.0, shape.rows / 5_000) ** 0.6  # seconds for a path
        candidates = []
        for share, path in _kinds(shape)[:count]:
            wanted = share * _usual_epochs(shape)
            affordable = allowance / _epoch_seconds(shape, self.defaults | path)
            nets = min(max(round(affordable / wanted), 1), 6)
            epochs = min(wanted, max(affordable, 4, 40 * path["batch"] / shape.rows))
            candidates += staged.stages(path | {"nets": nets}, "epochs", epochs, 8 if share == 1 else 6)
        return candidates

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        nets = {
            "narrow": _net(shape, 32, 3, 5, 0.3),
            "stepped": _net(shape, 32, 3, 10, 0.1),
            "flat": _net(shape, 48, 2, 5, 0.3),
            "wide": _net(shape, 64, 3, 5, 0.4),
            "decayed": _net(shape, 64, 2, 3, 3.0),
            "long and wide": _net(shape, 96, 3, 8, 0.4),
            "long with dropout": _net(shape, 128, 2, 0, 0.3, dropout=0.1),
        }
        epochs = _usual_epochs(shape)
        return {
            name: staged.stages(net, "epochs", epochs if name.startswith("long") else epochs / 3, 7)
            for name, net in nets.items()
        }

    def for_keeping(self, shape: Shape, params: Params) -> Params:
        return {"nets": 4 if shape.rows < 10_000 else 1}  # with more rows, one net is steady enough

    def simplicity(self, params: Params) -> tuple[float, ...]:
        full = self.defaults | params
        return full["layers"] * full["width"], full["epochs"], -full["weight_decay"], -full["dropout"]

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        full = self.defaults | candidates[0]
        embedding = _T["call"] + _T["embedding"] * shape.rows * shape.columns * (1 + full["steps"])
        return embedding + (self.length(candidates) + len(candidates) / 2) * _epoch_seconds(shape, full)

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


def _kinds(shape: Shape) -> list[tuple[float, Params]]:
    """Each path, after its share of the usual epochs. Noisy targets peak early, and gain most from averaging nets."""
    return [
        (1, _net(shape, 64 if shape.rows < 50_000 else 128, 3, steps=5, decay=0.4)),
        (1, _net(shape, 32, 3, steps=10, decay=0.1)),
        (0.25, _net(shape, 64, 2, steps=3, decay=3.0)),
        (1, _net(shape, 128, 2, steps=0, decay=0.3, dropout=0.1)),
    ]


def _net(shape: Shape, width: int, layers: int, steps: int, decay: float, dropout: float = 0.0) -> Params:
    batch = 2 ** min(max(round(math.log2(shape.rows) / 2), 4), 9)
    inputs = 600 if shape.rows < 100_000 else 250  # steps multiply the inputs, and a wide table has enough
    return {
        "width": width,
        "layers": layers,
        "steps": min(steps, inputs // shape.columns),
        "weight_decay": float(f"{decay * min(batch / shape.rows, 1):.1g}"),  # the same shrinkage in each epoch
        "dropout": dropout,
        "batch": batch,
    }


def _usual_epochs(shape: Shape) -> float:
    return min(100.0, max(2_800 / shape.rows**0.5, 10))


def _epoch_seconds(shape: Shape, params: Params) -> float:
    # One-hot columns get no steps, and the wider a table is, the more of its columns tend to be those.
    inputs = shape.columns + params["steps"] * min(shape.columns, 10 + shape.columns / 2)
    width, outputs = params["width"], staged.n_outputs(shape.n_classes)
    weights = width * (inputs + width * (params["layers"] - 1) + outputs)
    row = _T["product"] * weights + _T["unit"] * width * params["layers"] + _T["output"] * outputs
    return params["nets"] * (
        _T["epoch"] + shape.rows * row + math.ceil(shape.rows / params["batch"]) * (_T["step"] + _T["update"] * weights)
    )


class _Run:
    """Nets in training. They differ in their first weights and the order of the rows."""

    def __init__(self, train: TrainingSet, params: Params) -> None:
        self.train, self.params, self.rng = train, params, np.random.default_rng(train.seed)
        self.embedding = fit_embedding(train.x, params["steps"], self.rng)
        n_inputs, rows = len(self.embedding["source"]), len(train.y)
        self.sizes = np.array([n_inputs, *[params["width"]] * params["layers"], staged.n_outputs(train.n_classes)])
        self.batch = min(params["batch"], rows)
        self.weights = np.ones(rows, np.float32) if train.weights is None else train.weights.astype(np.float32)
        self.mean = 0.0 if train.n_classes else float(train.y.mean())
        self.spread = 1.0 if train.n_classes else float(train.y.std())
        self.targets = ((train.y - self.mean) / (self.spread or 1)).astype(np.float32)
        self.vectors, self.steps_taken = self._first_vectors(), [0] * params["nets"]
        self.streams = [self.rng.spawn(2) for _ in range(params["nets"])]  # for the order, and for dropout
        kept = self.rng.random(self.batch * params["width"] + DROPOUT_OFFSETS) >= params["dropout"]
        self.keep = (kept / (1 - params["dropout"])).astype(np.float32)
        # Where they would not fit, the inputs are made again for each few batches.
        self.inputs = np.empty((rows, n_inputs), np.float32) if 8 * rows * n_inputs < train.memory else None
        if self.inputs is not None:
            for block in _blocks(rows, n_inputs, train.checkpoint):
                self.inputs[block] = embed(self.embedding, train.x[block], np.float32)

    def advance(self, epochs: int) -> None:
        products = max(self.vectors.shape[-1], 256 * self.sizes[0]) * max(self.batch, 32)
        rows_per_call = self.batch * max(1, PRODUCTS_PER_CALL // products)
        # Short epochs share a call, since each call may have to wait for the GIL.
        rows = math.ceil(len(self.targets) / self.batch) * self.batch
        at_once = max(1, min(rows_per_call, ROWS_PER_CALL) // rows)
        for (net, (shuffling, _)), done in product(enumerate(self.streams), range(0, epochs, at_once)):
            orders = [shuffling.permutation(len(self.targets)) for _ in range(min(at_once, epochs - done))]
            order = np.array(orders).take(np.arange(rows), axis=1, mode="wrap").ravel()  # in whole batches
            for start in range(0, len(order), rows_per_call):
                self.train.checkpoint()
                self._learn(net, order[start : start + rows_per_call])

    def state(self) -> State:
        average = self.vectors[:, 1]
        state = self.embedding | {"layers": len(self.sizes) - 1, "mean": self.mean, "spread": self.spread}
        for number, (matrices, biases) in enumerate(self._layers(average)):
            state |= {f"weights_{number}": matrices.copy(), f"biases_{number}": biases.copy()}
        state["weights_0"] *= average[:, -self.sizes[0] :, None]
        return state

    def _first_vectors(self) -> Array:
        """For each net, the five vectors that `train_steps` takes."""
        size = ((self.sizes[:-1] + 1) * self.sizes[1:]).sum() + self.sizes[0]
        vectors = np.zeros((self.params["nets"], 5, size), np.float32)
        *hidden, (_, output_biases) = self._layers(vectors[:, 0])
        for matrices, biases in hidden:
            matrices[:] = self.rng.standard_normal(matrices.shape, np.float32) * math.sqrt(1.5 / matrices.shape[1])
            biases[:] = self.rng.uniform(-0.5, 0.5, biases.shape)
        if self.train.n_classes:
            logs = np.log(np.bincount(self.train.y, self.weights, self.train.n_classes) + 0.5)
            output_biases[:] = logs[1] - logs[0] if len(logs) == 2 else logs - logs.mean()
        vectors[:, 0, -self.sizes[0] :] = 1
        return vectors

    def _learn(self, net: int, rows: Array) -> None:
        from foldwise.solvers.network import LOGISTIC, SOFTMAX, SQUARED, train_steps

        if self.inputs is None:
            inputs = embed(self.embedding, self.train.x[rows], np.float32)
            data = inputs, self.targets[rows], self.weights[rows], np.arange(len(rows))
        else:
            data = self.inputs, self.targets, self.weights, rows
        loss = {0: SQUARED, 2: LOGISTIC}.get(self.train.n_classes, SOFTMAX)
        offsets = self.streams[net][1].integers(
            DROPOUT_OFFSETS, size=(math.ceil(len(rows) / self.batch), self.params["layers"])
        )
        self.steps_taken[net] = train_steps(
            *data,
            *(self.batch, loss, self.sizes, self.vectors[net], self.steps_taken[net]),
            *(float(self.params["learning_rate"]), float(self.params["weight_decay"]), self.keep, offsets),
        )

    def _layers(self, vectors: Array) -> list[tuple[Array, Array]]:
        """Views of each layer's (nets, inputs, outputs) weights and (nets, 1, outputs) biases."""
        layers, start = [], 0
        for n_in, n_out in pairwise(self.sizes):
            stop = start + (n_in + 1) * n_out
            block = vectors[:, start:stop].reshape(-1, n_in + 1, n_out, copy=False)
            layers.append((block[:, :-1], block[:, -1:]))
            start = stop
        return layers


def _blocks(rows: int, width: int, checkpoint: Callable[[], None]) -> Iterator[slice]:
    step = max(64, CELLS_PER_BLOCK // width)
    for start in range(0, rows, step):
        checkpoint()
        yield slice(start, start + step)


def _forward(state: State, x: Array, dtype: type, checkpoint: Callable[[], None]) -> Array:
    layers = [(state[f"weights_{number}"], state[f"biases_{number}"]) for number in range(state["layers"])]
    raw = np.empty((len(x), layers[-1][1].shape[-1]))
    for block in _blocks(len(x), len(layers[0][0]) * max(layers[0][0].shape[1:]), checkpoint):
        values = embed(state, x[block], dtype)
        for number, (matrix, biases) in enumerate(layers):
            if number:
                gate = squash(values)
                gate += 1
                values *= gate
                values *= 0.5
            values = values @ matrix
            values += biases
        raw[block] = values.mean(axis=0)
    return (raw[:, 0] if raw.shape[1] == 1 else raw) * state["spread"] + state["mean"]


FAMILY = Mlp(PARAMETERS)
