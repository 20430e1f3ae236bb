"""The CPU seconds of a first and of a warm `distevo fit`, beside those of the usual imports.

python -m benchmarks.startup DATA_DIR
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

IMPORTS = "import pandas, sklearn.ensemble"


def cpu_seconds(arguments, cache):
    # An installed package has its bytecode, and so must a checkout.
    variables = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    fits, imports = [], []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(6):
            fit = ["fit", Path(sys.argv[1], "pima.csv"), "-o", Path(folder, f"{number}.h5")]
            fits.append(cpu_seconds(["-m", "distevo", *fit], folder))
            imports.append(cpu_seconds(["-c", IMPORTS], folder))
    warm, usual = median(fits[1:]), median(imports[1:])
    print(f"first fit: {fits[0]:.1f} CPU s; warm fit: {warm:.2f}; {IMPORTS}: {usual:.2f}")
    print(f"a warm fit takes {warm / usual:.2f}x the imports")


if __name__ == "__main__":
    main()
