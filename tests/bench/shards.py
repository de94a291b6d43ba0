"""Times the real model on one single-threaded rank and on two, in turns, and prints what a token sends."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from tests.bench.figures import summary
from tests.oracles.checkpoints import real_checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ingot", default="build/test/bin/ingot")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        models = {ranks: Path(folder, f"{ranks}.ingot") for ranks in (1, 2)}
        for ranks, model in models.items():
            subprocess.run(
                [arguments.ingot, "convert", real_checkpoint(), "--shards", str(ranks), "--no-report", "-o", model],
                check=True,
            )
        ways: dict[str, list[str | Path]] = {
            "1 rank": [arguments.ingot, "bench", models[1], "--device", "cpu"],
            "2 ranks in one process": [arguments.ingot, "bench", models[2], "--device", "cpu,cpu"],
            "2 ranks under mpirun": [
                "mpirun",
                "--allow-run-as-root",
                "--oversubscribe",
                "-n",
                "2",
                arguments.ingot,
                "bench",
                models[2],
                "--device",
                "cpu",
            ],
        }
        results: dict[str, list[dict[str, Any]]] = {way: [] for way in ways}
        for _ in range(arguments.rounds):
            for way, command in ways.items():
                results[way].append(
                    json.loads(subprocess.check_output([*command, "--threads", "1", "--repeat", "1", "--json"]))
                )
    for way, rounds in results.items():
        print(f"{way}: sends {rounds[0].get('sent_bytes_per_token', 0)} bytes a token")
        for key in ("prefill_tokens_per_s", "decode_tokens_per_s"):
            ratios = [own[key] / alone[key] for own, alone in zip(rounds, results["1 rank"], strict=True)]
            print(f"  {key}: {summary([own[key] for own in rounds], 0)}; over 1 rank's: {summary(ratios, 2)}")


if __name__ == "__main__":
    main()
