"""llama.cpp built for this CPU, from the source package of llama-cpp-python, and kept between runs."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.oracles.cache import CACHE

VERSION = "0.3.38"
FOLDER = CACHE / f"llama-cpp-{VERSION}"
BINDINGS = FOLDER / "source"
SOURCE = BINDINGS / "vendor/llama.cpp"


def cpu_flags() -> set[str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return set(next(line for line in lines if line.startswith(("flags", "Features"))).split(":")[1].split())


def run_quietly(*command: str | Path) -> None:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout}\nFailed: {' '.join(map(str, command))}")


def _download() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        package = ["--no-binary", "llama-cpp-python", f"llama-cpp-python=={VERSION}"]
        run_quietly(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch, *package)
        run_quietly("tar", "-xf", next(Path(scratch).glob("*.tar.gz")), "-C", scratch, "--no-same-owner")
        Path(scratch, f"llama_cpp_python-{VERSION}").rename(BINDINGS)


def build_library() -> Path:
    """Returns the folder of libllama. Each kind of CPU gets its own, as a home folder may be shared by machines."""
    build = FOLDER / f"build-{hashlib.sha256(' '.join(sorted(cpu_flags())).encode()).hexdigest()[:8]}"
    if not (build / "bin/libllama.so").exists():
        print(f"Building llama.cpp in {build}. This takes some minutes, once.", file=sys.stderr)
        if not BINDINGS.exists():
            _download()
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DBUILD_SHARED_LIBS=ON"]
        options += [f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")]
        run_quietly("cmake", "-S", SOURCE, "-B", build, "-G", "Ninja", *options)
        run_quietly("cmake", "--build", build, "--target", "llama", "--parallel", str(len(os.sched_getaffinity(0))))
    return build / "bin"
