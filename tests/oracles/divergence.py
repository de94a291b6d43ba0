"""How far one model's predictions lie from another's."""

import numpy as np
from numpy.typing import NDArray


def _log_softmax(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def mean_kl(reference_logits: NDArray[np.float32], logits: NDArray[np.float32]) -> float:
    """KL(reference || model) in nats, averaged over the rows."""
    reference, model = _log_softmax(reference_logits), _log_softmax(logits)
    return float((np.exp(reference) * (reference - model)).sum(axis=-1).mean())


def mean_cosine(expected: NDArray[np.float32], actual: NDArray[np.float32]) -> float:
    """Averaged over the rows."""
    a, b = expected.astype(np.float64), actual.astype(np.float64)
    return float(((a * b).sum(axis=-1) / np.sqrt((a * a).sum(axis=-1) * (b * b).sum(axis=-1))).mean())
