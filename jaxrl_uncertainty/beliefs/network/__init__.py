"""The parts of a network belief: networks, the heads that read them, the replay buffer, and novelty."""

from .convolution import Convolutional
from .heads import CategoricalHead, Head, QuantileHead, ScalarHead
from .perceptron import Codebook, MakeNetwork, Perceptron

__all__ = [
    "CategoricalHead",
    "Codebook",
    "Convolutional",
    "Head",
    "MakeNetwork",
    "Perceptron",
    "QuantileHead",
    "ScalarHead",
]
