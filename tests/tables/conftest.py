import json

import pytest
from safetensors.numpy import save_file


@pytest.fixture
def manifest(tmp_path):
    """manifest(TENSORS, TABLES, KEY=VALUE...) is a manifest's path."""

    def write(tensors, tables, **keys):
        save_file(tensors, tmp_path / "tables.safetensors")
        content = {"weights": "tables.safetensors", "tables": tables, **keys}
        (tmp_path / "tables.json").write_text(json.dumps({"embedding_tables": content}))
        return tmp_path / "tables.json"

    return write


@pytest.fixture
def convert(runner, manifest, tmp_path):
    """It takes what manifest() does, and gives a model file."""
    return lambda *arguments, **keys: runner.convert(manifest(*arguments, **keys), tmp_path / "tables.ingot")


@pytest.fixture
def convert_packed(convert):
    """convert_packed([(TYPE, ROWS)...], KEY=VALUE...) is a model file. Its tables are t0, t1 and so on."""
    return lambda tables, **keys: convert(
        {f"t{index}": rows for index, (_, rows) in enumerate(tables)},
        [{"tensor": f"t{index}", "type": kind, "packed": "fbgemm"} for index, (kind, _) in enumerate(tables)],
        **keys,
    )
