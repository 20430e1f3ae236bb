"""`auto`: a cross-validated committee of networks, and a small network evolved to imitate it."""
