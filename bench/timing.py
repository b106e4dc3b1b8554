"""Timing for scripts/bench. Each other module here has `def run(bench: Bench) -> None`."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """Medians over the runs of one command, its children included."""

    wall: float
    cpu: float = 0
    mebibytes: float = 0


@dataclass
class Bench:
    """The program to time, an empty directory to do it in, and perhaps a peer's command."""

    linerate: Path
    directory: Path
    peer: Command = ()

    def time(
        self, command: Command, runs: int = 5, before: Callable[[], object] | None = None
    ) -> Cost:
        """Runs `command`, calling `before` ahead of each run. Exit status 2 is an error."""
        costs = []
        for _ in range(runs):
            if before:
                before()
            costs.append(self._time_once(command))
        return Cost(*(statistics.median(column) for column in zip(*costs, strict=True)))

    def _time_once(self, command: Command) -> tuple[float, float, float]:
        # A child's peak memory starts at its parent's, so the small `time` stands between us.
        peak, errors = self.directory / ".peak", self.directory / ".errors"
        with errors.open("wb") as stderr:
            start = time.perf_counter()
            child = subprocess.Popen(
                ["time", "-q", "-f", "%M", "-o", peak, *command],
                cwd=self.directory,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
            )
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, 1):
            raise RuntimeError(f"{command} failed: {errors.read_text()[-2000:]}")
        return wall, usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024

    def show(self, what: str, cost: Cost, baseline: str, base: Cost, note: str = "") -> None:
        """Prints a row of the table: the cost, and its ratio to a baseline of the same run."""
        print(
            f"| {what} | {cost.wall * 1e3:.1f} | {cost.cpu * 1e3:.1f} | {cost.mebibytes:.0f} "
            f"| {baseline} | {cost.wall / base.wall:.3g} | {note} |",
            flush=True,
        )

    def show_peer(self, what: str, cost: Cost, inputs: Command) -> None:
        """Where there is a peer, times it once on the same inputs and prints a row against that."""
        if self.peer:
            peer = self.time([*self.peer, *inputs], runs=1)
            note = (
                f"the peer takes {peer.cpu / cost.cpu:,.1f} times the CPU, {peer.mebibytes:.0f} MiB"
            )
            self.show(what, cost, "the peer", peer, note)

    def leave_out(self, what: str, needs: str) -> None:
        print(f"| {what} | | | | | | skipped: needs {needs} |")
