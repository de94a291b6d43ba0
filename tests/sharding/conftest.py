import pytest


@pytest.fixture
def sharded(ingot, tmp_path):
    """sharded(SOURCE, RANKS, OPTION...) is a model file."""

    def convert(source, ranks, *options):
        model = tmp_path / f"{ranks}.ingot"
        ingot("convert", source, "--shards", ranks, "--no-report", "-o", model, *options)
        return model

    return convert
