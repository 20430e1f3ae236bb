"""`auto`: a cross-validated teacher ensemble, distilled into small networks that are pruned."""
