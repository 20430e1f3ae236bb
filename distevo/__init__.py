"""Evolve small, readable neural networks on a laptop or an MPI cluster."""

__version__ = "0.1.0"
