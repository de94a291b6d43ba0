"""FBGEMM's default inference benchmark on the CPU, in turns with FBGEMM at its best.

Ingot checks every index and offset, and its time includes copying them in. FBGEMM checks none. It is tried as one
module, and with its tables shared among the threads, and the faster counts in each round.
"""

import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import fbgemm_gpu
import numpy as np
import torch
from safetensors.numpy import save_file

from tests.bench.figures import Race
from tests.bench.library import Executor, tensors_of
from tests.bench.limits import Machine
from tests.graphs.runner import Array, Runner
from tests.tables import oracle, peer

BATCH, TABLES, BAG, WIDTH = 512, 32, 20, 128
REQUESTS = 40  # all different, so that the caches don't learn the rows
ROWS = [100_000, 1_000_000]  # of each table
KINDS, OUTPUTS, GOAL = ["int4", "int8"], ["f16", "bf16"], 1.5
Work = Callable[[int], object]  # serves the request with that number


def seconds(work: Work) -> float:
    times = []
    for number in range(REQUESTS):
        start = time.perf_counter()
        work(number)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def convert(ingot: Path, kind: str, rows: Array, output: str, folder: Path) -> Path:
    save_file({"rows": rows}, folder / "rows.safetensors")
    tables = [{"tensor": "rows", "type": kind, "packed": "fbgemm"}] * TABLES
    manifest = {"weights": "rows.safetensors", "tables": tables, "output": output, "bounds": "error"}
    (folder / "tables.json").write_text(json.dumps({"embedding_tables": manifest}))
    model = Runner(ingot).convert(folder / "tables.json", folder / "tables.ingot")
    assert model.stat().st_size > TABLES * rows.nbytes, "each table needs memory of its own"
    return model


def split_peer(kind: str, rows: Array, output: str, requests: Array, parts: int) -> Callable[[int], list[torch.Tensor]]:
    shares = [[torch.from_numpy(share.ravel()) for share in np.array_split(request, parts)] for request in requests]
    counts = [len(share) for share in np.array_split(requests[0], parts)]
    modules = [peer.lookup([(kind, rows)] * count, output=output, bounds="NONE") for count in counts]
    offsets = [torch.arange(count * BATCH + 1, dtype=torch.int32) * BAG for count in counts]
    pool = ThreadPoolExecutor(parts)

    def serve(number: int) -> list[torch.Tensor]:
        others = [pool.submit(modules[part], shares[number][part], offsets[part]) for part in range(1, parts)]
        return [modules[0](shares[number][0], offsets[0]), *(other.result() for other in others)]

    return serve


def read_rate(size: int, threads: int) -> float:
    """Bytes a second, when each thread reads its part of so many in order."""
    memory, times = np.ones((threads, size // threads), np.uint8), []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(7):
            start = time.perf_counter()
            list(pool.map(np.max, memory))
            times.append(time.perf_counter() - start)
    return size / min(times)


def race(machine: Machine, title: str, row_count: int, kind: str, output: str, folder: Path) -> Race:
    random = np.random.default_rng(0)
    rows = peer.pack(kind, random.standard_normal((row_count, WIDTH), np.float32))
    requests = random.integers(0, row_count, (REQUESTS, TABLES, BATCH * BAG), np.int32)
    offsets = np.arange(TABLES * BATCH + 1, dtype=np.int32) * BAG
    inputs = [tensors_of({"indices": request.ravel(), "offsets": offsets}) for request in requests]
    limit = read_rate(TABLES * rows.nbytes, machine.threads)
    peers = [split_peer(kind, rows, output, requests, parts) for parts in {1, machine.threads}]
    model = convert(machine.ingot, kind, rows, output, folder)
    with closing(Executor(machine.build / "lib/libingot.so", model, "cpu", machine.threads)) as executor:
        rounds = [
            (seconds(lambda number: executor.run(inputs[number])), min(map(seconds, peers)))
            for _ in range(machine.rounds)
        ]
        for serve in peers:
            theirs = torch.cat(serve(REQUESTS - 1), 1)
            ours = torch.frombuffer(executor.output("embeddings", theirs.nbytes), dtype=theirs.dtype)
            torch.testing.assert_close(ours, theirs.ravel(), rtol=2**-7, atol=1e-4)

    results, lookups = 2 * BATCH * TABLES * WIDTH, BATCH * TABLES * BAG
    counted = results + lookups * WIDTH * oracle.BITS[kind] // 8  # as FBGEMM counts them
    lines = np.mean((np.arange(64) * rows.shape[1] % 64 + rows.shape[1] + 63) // 64)  # of the cache, for a row
    our_rates, their_rates = (counted / np.array(rounds).T / 1e9).tolist()
    in_lines = statistics.median(our_rates) * (results + lookups * lines * 64) / counted
    details = {"GB/s in lines, and in order": f"{in_lines:.1f}, {limit / 1e9:.1f}"}
    return Race(title, "GB/s", our_rates, "FBGEMM", their_rates, GOAL, heading="tables", details=details)


def races(machine: Machine) -> Iterator[Race]:
    torch.set_num_threads(machine.threads)
    print(f"FBGEMM {fbgemm_gpu.__version__}", flush=True)
    for row_count, kind, output in itertools.product(ROWS, KINDS, OUTPUTS):
        if machine.wants(title := f"{row_count:,} rows, {kind} to {output}"):
            with tempfile.TemporaryDirectory() as folder:
                yield race(machine, title, row_count, kind, output, Path(folder))
