"""The network and its losses in plain float64 NumPy, written from their definitions."""

import numpy as np
from scipy.special import expit, log_softmax


def outputs(network, inputs):
    """(outputs, rows) for one network, from inputs of shape (inputs, rows)."""
    hidden, output, kinds, switches = (np.asarray(array, float) for array in network)
    if switches.size:
        inputs = inputs * switches[:, None]
    sums = np.clip(hidden[:, :1] + hidden[:, 1:] @ inputs, -60, 60)
    units = np.select([kinds[:, None] == 1, kinds[:, None] == 2], [np.exp(sums), expit(sums)])
    signals = np.vstack([np.ones(inputs.shape[1]), units, inputs])
    return output @ signals[: output.shape[1]]


def log_probabilities(values):
    return log_softmax(np.vstack([values, np.zeros(values.shape[1])]), axis=0)


def cross_entropy(values, labels, weights=None):
    return -np.average(log_probabilities(values)[labels, np.arange(len(labels))], weights=weights)
