"""Running tasks on threads or MPI ranks. Only this package imports mpi4py."""
