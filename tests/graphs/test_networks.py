"""Real exports agree with ONNX Runtime within 1e-3 of each output's range."""

import numpy as np
import pytest

from tests.graphs.net import oracle
from tests.graphs.networks import EXPORTS, inputs_for, source_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("small", [False, True], ids=["full", "small"])
@pytest.mark.parametrize("name, exporter", EXPORTS)
def test_a_real_network_agrees_with_onnx_runtime(runner, backends, tmp_path, name, exporter, small):
    source, inputs = source_of(name, exporter, small), inputs_for(name, small)
    model = runner.convert(source, tmp_path / "model.ingot")
    expected = oracle(source)(inputs)
    for device in backends if small else ["cpu"]:
        actual = runner.run(model, inputs, device)
        for output, want in expected.items():
            assert (actual[output].shape, actual[output].dtype) == (want.shape, want.dtype)
            # A detector's scores are far smaller than the coordinates beside them, so they have their own range.
            for part in (np.s_[:, :4], np.s_[:, 4:]) if name == "detector" and want.ndim == 3 else (...,):
                error = np.abs(actual[output][part] - want[part]).max()
                print(f"{name} {exporter} {device} {output}: {error / max(np.ptp(want[part]), 1e-30):.1e}")
                assert error <= 1e-3 * np.ptp(want[part]), f"{output} on {device}"
    model.unlink()
