"""What every method trains on: data sets, their splits, losses and training sets."""
