"""The limits that SLURM, Docker or systemd set on this process, through Linux control groups v1 or v2."""

import math
from collections.abc import Iterator
from pathlib import Path

PROCESS = Path("/proc/self")


def cpu_quota() -> float:
    """How many cores' worth of time the process may use, or infinity."""
    quotas = [math.inf]
    for group in _groups("cpu"):
        match _words(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period] if quota.isdecimal():  # "max" and -1 mean no quota
                quotas.append(int(quota) / int(period))
    return min(quotas)


def memory_quota() -> tuple[float, float]:
    """The bytes that the process may use, and those still free. Both are infinite where there is no limit."""
    total = free = math.inf
    for group in _groups("memory"):
        v2 = _words(group / "memory.max", group / "memory.current")
        match v2 or _words(group / "memory.limit_in_bytes", group / "memory.usage_in_bytes"):
            case [limit, used] if limit.isdecimal():
                words = _words(group / "memory.stat")
                stats, prefix = dict(zip(words[::2], words[1::2], strict=False)), "" if v2 else "total_"
                # Cached files count as used, but the kernel drops them before it kills anything.
                cached = sum(int(stats.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
                total, free = min(total, int(limit)), min(free, max(0, int(limit) - int(used) + cached))
    return total, free


def _groups(controller: str) -> Iterator[Path]:
    """The folder of the process's own group and of each group above it, since all their limits apply."""
    lines = [line.split(":", 2) for line in _text(PROCESS / "cgroup").splitlines()]
    own = {name: Path(path) for _, names, path in lines for name in names.split(",")}
    for mount in map(str.split, _text(PROCESS / "mountinfo").splitlines()):
        root, point, kind, options = mount[3], Path(mount[4]), mount[mount.index("-") + 1], mount[-1]
        is_v1 = kind == "cgroup" and controller in options.split(",")
        path = own.get("") if kind == "cgroup2" else own.get(controller) if is_v1 else None
        if path and path.is_relative_to(root):
            below = path.relative_to(root)
            yield from (point / group for group in (below, *below.parents))


def _words(*paths: Path) -> list[str]:
    return [word for path in paths for word in _text(path).split()]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:  # not Linux, or a file of the other version
        return ""
