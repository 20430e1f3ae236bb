"""The time and size of the report on a study of 8 methods and 30 repeats.

    python -m benchmarks.report DATA_DIR OUT.h5

Every CSV file in DATA_DIR is a data set, with its target in `class`. The searches are tiny, as only
the number of runs matters here. A finished OUT.h5 is used again.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import distevo

JOB = """
repeats = 30
data = [{ path = "*.csv", target = "class" }]
method = [
  { name = "edd", population = 10, gen = 5 },
  { name = "ea", population = 10, gen = 5 },
  { name = "ea", population = 10, gen = 5, unit = "sigmoid" },
  { name = "tsea", population = 10, gen = 5 },
  { name = "tsea", population = 10, gen = 5, unit = "sigmoid" },
  { name = "pareto-es", population = 10, gen = 5, epochs = 5, rounds = 1 },
  { name = "backprop", epochs = 20, neu = 3 },
  { name = "logistic" },
]
"""


def main(data_dir: str, results: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        job, page = Path(folder, "job.toml"), Path(folder, "report.html")
        job.write_text(JOB)
        study = distevo.run(job, results, data_dir=data_dir)
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([sys.executable, "-m", "distevo", "report", results, "-o", page], check=True)
        after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(
            f"{len(study.job['data'])} data sets, {len(study.runs):,} runs: {cpu:.1f} CPU s, "
            f"{wall:.1f} s on the clock, {page.stat().st_size / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
