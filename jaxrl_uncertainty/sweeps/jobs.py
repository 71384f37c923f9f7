"""Carry a planned sweep through: in memory or in a folder, on one host or on several."""

import contextlib
import dataclasses
import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import xarray as xr
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from ..core import InputError
from ..core.files import UNFINISHED, is_read_only
from ..storage.checkpoints import scan_tiles
from ..storage.descriptions import difference
from ..storage.folders import Destination, check_same, claim, find
from ..storage.netcdf import PARTS, RESULTS, attributes, read_results, write_results
from . import hosts
from .configuration import add_code, describe_together
from .recording import Recording
from .reporting import Callback, Reporter
from .results import Results, stack_environments
from .tiling import Group
from .workers import run_tasks

STOPPED = "another host stopped before it had run its share; see its error"


@dataclasses.dataclass(frozen=True)
class Part:
    """The runs in one environment."""

    configuration: dict[str, Any]
    groups: Sequence[Group]
    results: Results


@dataclasses.dataclass(frozen=True)
class Job:
    parts: Sequence[Part]
    labels: Sequence[str] | None  # of the parts, on the results' `env` axis; None for a single environment
    recording: Recording
    workers: Sequence[Any]
    progress: bool
    callback: Callback | None

    @property
    def configuration(self) -> dict[str, Any]:
        each = [part.configuration for part in self.parts]
        return each[0] if self.labels is None else describe_together(self.labels, each)

    def run(self, out: str | Path | Destination | None) -> xr.Dataset:
        if out is None:
            return self._run_in_memory()
        for part in self.parts:
            add_code(part.configuration, part.groups, part.results.layout.env, self.recording)
        out = out if isinstance(out, Destination) else Destination(Path(out))
        folder = find(out, self.configuration)
        # With nothing to write there is nothing to lock, so a finished sweep loads from any folder.
        if folder and (folder / RESULTS).exists() and (not out.files or is_read_only(folder)):
            dataset = self._load(folder)
        else:
            folder, dataset = self._run_in_folder(out._replace(files=[RESULTS, PARTS, *out.files]))
        shutil.rmtree(folder / PARTS, ignore_errors=True)
        dataset.encoding["source"] = str(folder / RESULTS)
        return dataset

    def _run_in_folder(self, out: Destination) -> tuple[Path, xr.Dataset]:
        """Every host passes each `together`, whatever fails, so none is left waiting."""
        with contextlib.ExitStack() as lock, hosts.together():  # until the results are written
            with hosts.together():  # until all the tiles are
                with hosts.together():  # until the folder is ready
                    folder = lock.enter_context(self._claim(out)) if hosts.is_first() else None
                if not (folder := folder or find(out, self.configuration)):
                    raise InputError(
                        f"host 0 began no such sweep in {out.path}, or the hosts do not share it"
                    )
                if (folder / RESULTS).exists():
                    return folder, self._load(folder)
                self._say(f"Saving to {folder}; if this stops, run it again to resume")
                self._run_share(folder / PARTS)
            if jax.process_count() > 1 and not self._gather_tiles(folder / PARTS):
                raise InputError(STOPPED)
            dataset = self._dataset()
            if hosts.is_first():
                write_results(dataset, folder / RESULTS)
        if not (hosts.is_first() or RESULTS in {path.name for path in folder.iterdir()}):
            raise InputError(f"host 0 could not write {folder / RESULTS}; see its error")
        return folder, dataset

    @contextlib.contextmanager
    def _claim(self, out: Destination) -> Iterator[Path]:
        with claim(out, self.configuration) as folder:
            for draft in [*folder.glob(UNFINISHED), *(folder / PARTS).rglob(UNFINISHED)]:
                draft.unlink()  # a killed writer's drafts may be what fills the disk
            yield folder

    def _run_in_memory(self) -> xr.Dataset:
        if jax.process_count() == 1:
            self._run_share(None)
            return self._dataset()
        self._check_hosts_agree()
        try:
            with hosts.together():
                self._run_share(None)
        except Exception:
            hosts.gather(np.array(False))
            raise
        if not hosts.gather(np.array(True)).all():
            raise InputError(STOPPED)
        for part in self.parts:
            count, runs = jax.process_count(), part.results.num_runs
            share = np.minimum(
                np.arange(0, runs, count) + jax.process_index(), runs - 1
            )  # as long on each host
            for values in part.results.arrays.values():
                values[:] = hosts.gather(values[share]).swapaxes(0, 1).reshape(-1, *values.shape[1:])[:runs]
        return self._dataset()

    def _check_hosts_agree(self) -> None:
        text = json.dumps(self.configuration).encode()
        texts = hosts.gather(np.array(text, f"S{hosts.gather(np.array(len(text))).max()}"))
        for host, other in enumerate(texts):
            if change := difference(json.loads(other), self.configuration):
                raise InputError(f"host {host} runs a different sweep ({change})")

    def _load(self, folder: Path) -> xr.Dataset:
        dataset = read_results(folder)
        check_same(folder, json.loads(dataset.attrs["configuration"]), self.configuration)
        self._say(f"{folder} already holds this sweep")
        return dataset

    def _folders(self, tiles: Path) -> list[Path]:
        """Where each part keeps its tiles."""
        return [tiles] if self.labels is None else [tiles / str(index) for index in range(len(self.parts))]

    def _scan(self, part: Part, tiles: Path) -> tuple[np.ndarray, dict[Path, np.ndarray]]:
        return scan_tiles(tiles, part.results.num_runs, self.recording.steps, part.results.add)

    def _gather_tiles(self, tiles: Path) -> bool:
        """Read every host's runs, and say whether they are all finished."""
        times = [self._scan(*each)[0] for each in zip(self.parts, self._folders(tiles), strict=True)]
        return np.concatenate(times).min() == self.recording.steps

    def _run_share(self, tiles: Path | None) -> None:
        with Progress(console=Console(stderr=True), disable=not self._speaks) as bar:
            for index, part in enumerate(self.parts):
                label = None if self.labels is None else self.labels[index]
                self._run_part(part, tiles and self._folders(tiles)[index], bar, label)

    def _run_part(self, part: Part, tiles: Path | None, bar: Progress, label: str | None) -> None:
        results, steps = part.results, self.recording.steps
        times, begun = self._scan(part, tiles) if tiles else (np.zeros(results.num_runs, np.int32), {})
        tasks = [
            task
            for checkpoint, runs in [*begun.items(), (None, np.flatnonzero(times == 0))]
            for task in results.layout.tasks(part.groups, hosts.own(runs), checkpoint)
        ]
        share = hosts.own(np.arange(results.num_runs))
        lead = "" if label is None else f"{escape(label)}: "
        title = f"{lead}{len(share):,} runs x {steps:,} steps"
        line = bar.add_task(title, total=len(share) * steps, completed=int(times[share].sum()))
        reporter = None if self.callback is None else Reporter(self.callback, label)
        run_tasks(
            tasks, results, self.recording, self.workers, tiles, reporter, lambda n: bar.advance(line, n)
        )

    def _dataset(self) -> xr.Dataset:
        each = [part.results.dataset(self.recording) for part in self.parts]
        dataset = each[0] if self.labels is None else stack_environments(self.labels, each)
        return dataset.assign_attrs(attributes(self.configuration))

    @property
    def _speaks(self) -> bool:
        return self.progress and hosts.is_first()

    def _say(self, message: str) -> None:
        if self._speaks:
            print(message, file=sys.stderr)
