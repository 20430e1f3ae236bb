"""How much sooner two ranks finish a study than one, start-up aside.

    python -m benchmarks.scaling [--repeats 4] [--rounds 3] [--ranks 2]

A study is timed from the start of its first task to the moment its merged output is written, so
the master's commits and the final merge count. Each repeat adds 11 tasks. Use idle cores.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py

from tests.launching import command, stored_bits

JOB = """
repeats = {repeats}

[[data]]
path = "sklearn:breast_cancer"
neu = 3
gen = 150
stall = 0

[[method]]
name = "edd"

[[method]]
name = "tsea"
"""


def time_study(job: Path, output: Path, ranks: int) -> float:
    output.unlink(missing_ok=True)
    subprocess.run(command("run", job, "-o", output, ranks=ranks), capture_output=True, check=True)
    with h5py.File(output) as file:
        return output.stat().st_mtime - file["timings/start_seconds"][:].min()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ranks", type=int, default=2)
    options, ratios = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        job, alone, shared = (Path(folder, name) for name in ("job.toml", "alone.h5", "shared.h5"))
        job.write_text(JOB.format(repeats=options.repeats))
        for _ in range(options.rounds):
            one, many = time_study(job, alone, 1), time_study(job, shared, options.ranks)
            if stored_bits(alone) != stored_bits(shared):
                sys.exit("The results differ.")
            ratios.append(one / many)
            print(f"1 rank {one:.2f} s, {options.ranks} ranks {many:.2f} s: {ratios[-1]:.2f}x")
    print(f"Median on {11 * options.repeats} tasks: {statistics.median(ratios):.2f}x")


if __name__ == "__main__":
    main()
