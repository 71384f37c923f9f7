"""Carry a planned sweep through: in memory or in a folder, on one host or on several."""

import contextlib
import dataclasses
import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from rich.console import Console
from rich.progress import Progress

from ..core import InputError
from ..core.files import UNFINISHED
from ..storage.descriptions import difference
from ..storage.folders import RECORD, Destination, claim
from ..storage.netcdf import PARTS, RESULTS, attributes, read_results, write_results
from . import hosts
from .configuration import add_code
from .parts import Parts
from .recording import Recording
from .results import Results
from .tiling import Group
from .workers import run_tasks


@dataclasses.dataclass(frozen=True)
class Job:
    configuration: dict[str, Any]
    groups: Sequence[Group]
    recording: Recording
    results: Results
    workers: Sequence[Any]
    progress: bool

    def run(self, out: str | Path | Destination | None) -> xr.Dataset:
        if out is not None:
            add_code(self.configuration, self.groups, self.results.layout.env, self.recording)
        first = json.loads(hosts.from_first(json.dumps(self.configuration)))
        with hosts.together():
            if change := difference(first, self.configuration):
                raise InputError(f"host 0 runs a different sweep ({change})")
        if out is None:
            return self._compute(None)

        out = out if isinstance(out, Destination) else Destination(Path(out))
        out = out._replace(files=[RESULTS, PARTS, *out.files])
        with contextlib.ExitStack() as stack:
            with hosts.together():
                claimed = stack.enter_context(claim(out, self.configuration)) if hosts.is_first() else ""
            folder = Path(hosts.from_first(str(claimed)))
            with hosts.together():
                if not (folder / RECORD).exists():
                    raise InputError(f"{folder} must be on a file system that all the hosts share")
                dataset = self._finished(folder)
            dataset = self._compute_and_save(folder) if dataset is None else dataset
        if hosts.is_first():
            shutil.rmtree(folder / PARTS, ignore_errors=True)
        dataset.encoding["source"] = str(folder / RESULTS)
        return dataset

    def _finished(self, folder: Path) -> xr.Dataset | None:
        if not (folder / RESULTS).exists():
            return None
        dataset = read_results(folder)
        if change := difference(json.loads(dataset.attrs["configuration"]), self.configuration):
            raise InputError(f"{folder / RESULTS} holds a different experiment ({change})")
        self._say(f"{folder} already holds this sweep")
        return dataset

    def _compute_and_save(self, folder: Path) -> xr.Dataset:
        self._say(f"Saving to {folder}; if this stops, run it again to resume")
        with hosts.together():
            if hosts.is_first():  # a killed writer's drafts may be what fills the disk
                for draft in [*folder.glob(UNFINISHED), *(folder / PARTS).glob(UNFINISHED)]:
                    draft.unlink()
        dataset = self._compute(Parts(folder / PARTS, self.recording.steps))
        with hosts.together():
            if hosts.is_first():
                write_results(dataset, folder / RESULTS)
        return dataset

    def _compute(self, parts: Parts | None) -> xr.Dataset:
        results, steps = self.results, self.recording.steps
        with hosts.together(), Progress(console=Console(stderr=True), disable=not self._speaks) as bar:
            times, begun = parts.load(results) if parts else (np.zeros(results.num_runs, np.int32), {})
            tasks = [
                task
                for checkpoint, runs in [*begun.items(), (None, np.flatnonzero(times == 0))]
                for task in results.layout.tasks(self.groups, hosts.own(runs), checkpoint)
            ]
            share = hosts.own(np.arange(results.num_runs))
            title = f"{len(share):,} runs x {steps:,} steps"
            line = bar.add_task(title, total=len(share) * steps, completed=int(times[share].sum()))
            run_tasks(tasks, results, self.recording, self.workers, parts, lambda n: bar.advance(line, n))
        hosts.share_results(results)
        return results.dataset(self.recording).assign_attrs(attributes(self.configuration))

    @property
    def _speaks(self) -> bool:
        return self.progress and hosts.is_first()

    def _say(self, message: str) -> None:
        if self._speaks:
            print(message, file=sys.stderr)
