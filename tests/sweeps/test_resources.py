"""Control groups on made-up files, and the compilation cache."""

import os

import jax
import pytest

import jaxrl_uncertainty as ju
from jaxrl_uncertainty.backend import cache, cgroups
from jaxrl_uncertainty.backend.devices import worker_devices
from tests.sweeps.learner import sweep

V1_NO_LIMIT = 2**63 - 4096
# Each allows 2.5 cores and 900 bytes, of which 400 are free once cached files are dropped.
MACHINES = {
    "v2, limited by the groups above": {
        "cgroup": "0::/slurm/job/step",
        "mountinfo": "1 0 0:1 / / rw - ext4 /dev/a rw\n2 1 0:2 / {root} rw shared:9 - cgroup2 cgroup2 rw",
        "slurm/cpu.max": "250000 100000",
        "slurm/job/cpu.max": "400000 100000",
        "slurm/job/memory.max": "900",
        "slurm/job/memory.current": "800",
        "slurm/job/memory.stat": "anon 500\nactive_file 100\ninactive_file 200",
        "slurm/job/step/cpu.max": "max 100000",
        "slurm/job/step/memory.max": "max",
        "slurm/job/step/memory.current": "5",
        "slurm/other/cpu.max": "1000 100000",
    },
    "v2, in a container": {
        "cgroup": "0::/",
        "mountinfo": "2 1 0:2 / {root} ro - cgroup2 cgroup rw",
        "cpu.max": "125000 50000",
        "memory.max": "900",
        "memory.current": "500",
    },
    "v1, nested in a container": {
        "cgroup": "5:cpuset:/x\n4:memory:/docker/a/inner\n3:cpu,cpuacct:/docker/a\n0::/",
        "mountinfo": "2 1 0:2 /docker/a {root}/memory ro - cgroup cgroup rw,memory\n"
        "3 1 0:3 /docker/a {root}/cpu ro - cgroup cgroup rw,cpu,cpuacct",
        "cpu/cpu.cfs_quota_us": "250000",
        "cpu/cpu.cfs_period_us": "100000",
        "memory/memory.limit_in_bytes": "900",
        "memory/memory.usage_in_bytes": "800",
        "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 300",
        "memory/inner/memory.limit_in_bytes": f"{V1_NO_LIMIT}",
        "memory/inner/memory.usage_in_bytes": "5",
    },
}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.format(root=tmp_path) + "\n")

    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    return make


@pytest.mark.parametrize("name", MACHINES)
def test_a_sweep_keeps_to_its_control_groups(machine, name):
    machine(MACHINES[name])
    assert cgroups.memory_quota() == (900, 400) and len(worker_devices(jax.devices("cpu")[:1])) == 3
    with pytest.raises(ju.InputError, match="of memory"):
        sweep()


@pytest.mark.parametrize(
    "files", [{}, MACHINES["v1, nested in a container"] | {"cpu/cpu.cfs_quota_us": "-1"}]
)
def test_without_a_quota_every_core_works(machine, files):
    machine(files)
    assert len(worker_devices(jax.devices("cpu")[:1])) == 16


def test_the_cache_heals(python, tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    script = """if True:
        import pathlib, jax, jaxrl_uncertainty as ju
        def start():
            jax.config.update("jax_compilation_cache_dir", None), jax.clear_caches(), ju.setup()
            jax.jit(jax.lax.sin)(1.0)
            return next(pathlib.Path("jaxrl-uncertainty").glob("*sin*-cache"))
        entry = start()
        written = entry.stat()
        assert start().stat().st_mtime_ns == written.st_mtime_ns, "a whole entry stays"
        for size in (written.st_size // 2, 0):
            entry.write_bytes(entry.read_bytes()[:size])
            assert start().stat().st_size > 0.9 * written.st_size
    """
    result = python("-W", "error::UserWarning", "-c", script)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("chosen", "kept"), [(False, ["2-cache", "3-cache"]), (True, [f"{n}-cache" for n in range(4)])]
)
def test_only_our_own_cache_is_trimmed(tmp_path, monkeypatch, chosen, kept):
    (folder := tmp_path / "jaxrl-uncertainty").mkdir()
    (folder / "notes.txt").write_bytes(bytes(1000))
    for number in range(4):
        (folder / f"{number}-cache").write_bytes(bytes(100))
        os.utime(folder / f"{number}-cache", (number, number))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 250)
    monkeypatch.setattr(cache, "_is_whole", lambda _: True)
    monkeypatch.setattr(type(jax.config), "values", {"jax_compilation_cache_dir": folder if chosen else None})
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    ju.setup()
    assert sorted(path.name for path in folder.glob("*-cache")) == kept and (folder / "notes.txt").exists()
