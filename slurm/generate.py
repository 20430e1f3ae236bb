"""Write the scripts in this folder from the template that `distevo submit` fills in."""

from pathlib import Path

from distevo.runtime.slurm import Batch

SCRIPTS = {
    "mpich.sbatch": Batch(nodes=2),
    "openmpi.sbatch": Batch(
        nodes=2,
        setup=["# module load openmpi", "export MPI4PY_MPIABI=openmpi"],
        launcher="srun --mpi=pmix",
    ),
}

if __name__ == "__main__":
    for name, batch in SCRIPTS.items():
        Path(__file__).with_name(name).write_text(batch.script().text)
