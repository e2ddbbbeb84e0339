"""Both GPU benchmarks, each in a process of its own, so that one has the GPU at a time."""

import subprocess
import sys

if __name__ == "__main__":
    for name in ("gpu_deep_vps", "gpu_cradol"):
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
