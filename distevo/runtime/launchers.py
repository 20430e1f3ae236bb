"""What the environment says about the launcher that started this process."""

import os
from typing import NamedTuple

_MPI_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
_MPI_RANKS = ("PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE")


class Launcher(NamedTuple):
    n_ranks: int | None
    """None if the launcher tells each process its rank, but not how many there are."""
    rank: int | None = None
    is_plain_srun: bool = False
    """Whether `srun` started it with no MPI plugin that gives the size."""


def _number(*variables: str) -> int | None:
    """The value of the first of these variables that holds a number."""
    values = (os.environ.get(name, "") for name in variables)
    return next((int(value) for value in values if value.isdecimal()), None)


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


def _is_in_interactive_shell() -> bool:
    """A shell from `srun --pty` has the variables of a whole step, but its commands run alone."""
    if "SLURM_PTY_PORT" not in os.environ or _number("SLURM_TASK_PID") == os.getpid():
        return False
    # An MPI step that is started from such a shell inherits the variable, but not the terminal.
    return _has_terminal() or not (_number("SLURM_PROCID") or _number(*_MPI_RANKS) is not None)


def find_launcher() -> Launcher | None:
    """None if this process was started alone."""
    rank, size = _number(*_MPI_RANKS), _number(*_MPI_SIZES)
    step_size = _number("SLURM_STEP_NUM_TASKS")
    # Both `srun` and `mpiexec` set the PMI variables, but only the latter sets one of these.
    is_mpiexec = any(name in os.environ for name in ("MPI_LOCALNRANKS", "PMI_ID", _MPI_SIZES[0]))
    is_mpiexec |= os.environ.get("PMIX_NAMESPACE", "").startswith("prte")
    if step_size is not None and not is_mpiexec:
        return (
            None if _is_in_interactive_shell() else Launcher(size or step_size, rank, size is None)
        )
    # Under `mpiexec` in a batch job, SLURM's count is that of the launcher's own proxies.
    return None if rank is None and size is None else Launcher(size, rank)
