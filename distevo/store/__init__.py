"""Results on disk. Only this package imports h5py."""
