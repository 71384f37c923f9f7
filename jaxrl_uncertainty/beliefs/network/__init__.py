"""The parts of a network belief: networks, the heads that read them, and the replay buffer."""

from .heads import CategoricalHead, Head, QuantileHead, ScalarHead
from .perceptron import Codebook, MakeNetwork, Perceptron

__all__ = ["CategoricalHead", "Codebook", "Head", "MakeNetwork", "Perceptron", "QuantileHead", "ScalarHead"]
