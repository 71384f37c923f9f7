"""Hand each run's metrics to a user's function as they are recorded."""

import dataclasses
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..storage.checkpoints import Checkpoint
from .recording import Recording, curves_so_far
from .results import Results

Callback = Callable[[dict[str, Any], int, dict[str, float]], Any]  # of the run, the step and the metrics


@dataclasses.dataclass(frozen=True)
class Reporter:
    callback: Callback
    env: str | None  # its label, in a sweep of several
    lock: Any = dataclasses.field(default_factory=threading.Lock)

    def report(
        self, results: Results, recording: Recording, runs: np.ndarray, steps: int, checkpoint: Checkpoint
    ) -> None:
        """Make a call for each run, at each point that its last `steps` have reached."""
        points, curves = recording.points, curves_so_far(checkpoint)
        reached = np.flatnonzero((points > checkpoint.time - steps) & (points <= checkpoint.time))
        with self.lock:  # so that the callback need not be thread-safe
            for row, run in enumerate(runs.tolist()):
                for point in reached:
                    metrics = {name: float(curve[row, point]) for name, curve in curves.items()}
                    known = {name: value for name, value in metrics.items() if not math.isnan(value)}
                    self.callback(self._labels(results, run), int(points[point]), known)

    def _labels(self, results: Results, run: int) -> dict[str, Any]:
        layout = results.layout
        agent, own = divmod(run, layout.runs_per_agent)
        sample, seed = divmod(own, len(layout.seeds))
        labels = {
            "env": self.env,
            "agent": results.labels[agent],
            "env_sample": None if layout.env_samples is None else int(layout.env_samples[sample]),
            "seed": int(layout.seeds[seed]),
        }
        return {axis: label for axis, label in labels.items() if label is not None}
