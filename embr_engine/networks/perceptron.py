"""The small perceptrons that weigh measurements. See resources/models/scribble.md."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import BinaryIO

import numpy as np

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Perceptron:
    """ReLU layers. Each matrix holds its biases as its last row."""

    layers: tuple[np.ndarray, ...]

    def __call__(self, measurements: np.ndarray) -> np.ndarray:
        """N×D measurements -> N log-odds."""
        values = np.asarray(measurements, np.float32)
        for layer in self.layers[:-1]:
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        return (values @ self.layers[-1][:-1] + self.layers[-1][-1])[:, 0].astype(float)


def save_network(file: BinaryIO, network: Perceptron) -> None:
    np.savez(file, *network.layers, version=FORMAT_VERSION)


@cache
def shipped_network(name: str, task: str = "scribble") -> Perceptron:
    resource = files("embr_resources") / "models" / f"{task}_{name}.npz"
    with resource.open("rb") as file, np.load(file) as arrays:
        return Perceptron(tuple(arrays[key] for key in arrays if key != "version"))
