import pytest

from tests.graphs.net import assert_close, oracle
from tests.graphs.runner import Refused


@pytest.fixture
def convert(runner, tmp_path):
    """convert(NET, OUTPUTS, OPTION...) is a model file. Its source is model.onnx, beside it."""
    return lambda net, outputs, *options: runner.convert(
        net.save(tmp_path / "model.onnx", outputs), tmp_path / "model.ingot", *options
    )


@pytest.fixture
def agrees(runner, convert, tmp_path):
    """Holds a model against ONNX Runtime, on each set of inputs, and gives the families of its steps."""

    def check(net, outputs, *inputs, devices=("cpu",), **tolerance):
        model = convert(net, outputs)
        expected = oracle(tmp_path / "model.onnx")
        for arrays in inputs or [net.samples()]:
            for device in devices:
                assert_close(runner.run(model, arrays, device), expected(arrays), note=device, **tolerance)
        return runner.kernels(model)

    return check


@pytest.fixture
def refusal(convert, tmp_path):
    """refusal(NET, OUTPUTS, OPTION...) is the message of a conversion that fails, and writes nothing."""

    def message(*arguments):
        with pytest.raises(Refused) as refused:
            convert(*arguments)
        assert not (tmp_path / "model.ingot").exists()
        return str(refused.value)

    return message
