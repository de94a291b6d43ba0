"""What `ingot convert` writes, and what it leaves alone."""

import contextlib
import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

PRECISIONS = ["f32", "f16", "bf16", "w8a16", "w8a8", "w8a8c8"]


@pytest.fixture
def output(tmp_path):
    """An existing output, alone in its folder. The test fails if that changes."""
    path = tmp_path / "out/model.ingot"
    path.parent.mkdir()
    path.write_bytes(b"an earlier model")
    yield path
    assert {file.name: file.read_bytes() for file in path.parent.iterdir()} == {path.name: b"an earlier model"}


@pytest.mark.parametrize("quant", [*PRECISIONS, "w4a16", "w4a8c8"])
def test_converting_twice_gives_the_same_bytes(ingot, converted, tiny, editable, tmp_path, quant):
    again = ingot.convert(editable("padded_vocabulary"), tmp_path / "again.ingot", quant)
    assert again.read_bytes() == converted(tiny("padded_vocabulary"), quant).read_bytes()


@pytest.mark.parametrize(("quant", "element_bytes"), list(zip(PRECISIONS, [4, 2, 2, 1, 1, 1], strict=True)))
def test_a_tied_table_is_stored_once(ingot, converted, tiny, quant, element_bytes):
    model = converted(tiny("wide_vocabulary"), quant)
    table_bytes = 151_936 * 32 * element_bytes
    weight_bytes = json.loads(ingot("inspect", model, "--json").stdout)["weight_bytes"]
    assert table_bytes <= weight_bytes <= model.stat().st_size < 2 * table_bytes


def test_a_model_from_the_hub_equals_one_from_a_folder(ingot, tiny, hub, tmp_path):
    oracle = tiny("sharded")
    hub.publish({file.name: file.read_bytes() for file in oracle.folder.iterdir()})
    fetched = ingot.convert(f"hf:{hub.repository}", tmp_path / "fetched.ingot")
    local = ingot.convert(oracle.folder, tmp_path / "local.ingot")
    assert (ingot.logits(fetched, oracle, "cpu") == ingot.logits(local, oracle, "cpu")).all()


def test_a_refusal_by_the_hub_leaves_the_output_alone(ingot, hub, output):
    assert "owner/absent" in ingot.refuses("convert", "hf:owner/absent", "-o", output)


def test_a_full_disk_leaves_the_output_alone(ingot, tiny, output):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)  # so that the write fails, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    arguments = ["convert", tiny("llama").folder, "--quant", "f32", "-o", output]
    assert "File too large" in ingot.refuses(*arguments, preexec_fn=limit_file_size)


@pytest.mark.parametrize(
    ("options", "most"),
    [("--quant f32", 100_000_000), ("--plain-rounding --no-report", 100_000_000), ("", 135_000_000)],
)
def test_weights_stream_through_less_memory_than_they_take(ingot, real, tmp_path, options, most):
    """RLIMIT_DATA counts private memory, and not the mapped checkpoint. It counts each thread's stack."""

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))

    ingot(
        "convert",
        real.folder,
        *options.split(),
        "--threads",
        2,
        "-o",
        tmp_path / "model.ingot",
        preexec_fn=limit_memory,
    )
    assert (tmp_path / "model.ingot").stat().st_size > most


def is_writing_in(process, folder):
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(descriptor).startswith(f"{folder}/") and descriptor.stat().st_size > 0:
                return True
    return False


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda it: it.name)
def test_an_interruption_leaves_the_output_alone(ingot, real, output, interruption):
    with subprocess.Popen(
        [ingot, "convert", real.folder, "--quant", "f32", "-o", output],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    ) as process:
        while not is_writing_in(process, output.parent):
            assert process.poll() is None, "the conversion ended before it could be interrupted"
        process.send_signal(interruption)
    assert process.returncode != 0


@pytest.mark.parametrize("spelling", ["plain", "dotted", "linked_folder"])
@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_the_output_may_not_be_an_input(ingot, editable, tmp_path, name, spelling):
    folder = editable("padded_vocabulary")
    (tmp_path / "link").symlink_to(folder)
    spellings = {"plain": folder, "dotted": folder / ".." / folder.name, "linked_folder": tmp_path / "link"}
    before = (folder / name).read_bytes()
    assert name in ingot.refuses("convert", folder, "-o", spellings[spelling] / name)
    assert (folder / name).read_bytes() == before


def test_a_missing_output_folder_is_named(ingot, tiny, tmp_path):
    assert "absent" in ingot.refuses("convert", tiny("llama").folder, "-o", tmp_path / "absent/model.ingot")


def test_an_unknown_precision_is_wrong_usage(ingot, tiny, output):
    assert "w7a7" in ingot("convert", tiny("llama").folder, "--quant", "w7a7", "-o", output, status=2).stderr
