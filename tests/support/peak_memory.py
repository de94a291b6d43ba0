"""How much memory a command takes."""

import os
import subprocess
import sys

# A child's peak starts from its parent's, so a small process stands between.
METER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def peak_bytes_of(*command: str | os.PathLike[str]) -> int:
    """Resident, at the most. The command must succeed."""
    done = subprocess.run([sys.executable, "-c", METER, *command], capture_output=True, check=True)
    return 1024 * int(done.stdout.split()[-1])
