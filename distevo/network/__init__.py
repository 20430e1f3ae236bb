"""Networks as arrays, their compiled forward pass and loss, and the fitted model."""
