"""Time the first `irtformula demo` of a fresh install of the last commit, with an empty home."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.posterior import cpu_seconds

ROOT = Path(__file__).resolve().parents[1]


def time_demo(label: str, command: list[str | Path], environment: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as home:
        start, cpu_start = time.perf_counter(), cpu_seconds()
        output = subprocess.check_output(
            [*command, "--quiet"], cwd=home, env=environment | {"HOME": home}, text=True
        )
        wall, cpu = time.perf_counter() - start, cpu_seconds() - cpu_start
        size = sum(path.lstat().st_size for path in Path(home).rglob("*") if path.is_file())
    assert "b_logalpha_Intercept" in output
    print(f"| {label} | {wall:.1f} | {cpu:.1f} | {size / 1e6:,.0f} |", flush=True)


def main() -> None:
    excluded = ("CMDSTAN", "IRTFORMULA_CACHE", "PYTHONPATH", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in excluded}
    # A new network namespace has no route out.
    offline = [unshare, "--map-root-user", "--net"] if (unshare := shutil.which("unshare")) else []
    with tempfile.TemporaryDirectory() as directory:
        programs = Path(directory, "venv", "bin")

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=directory, env=environment, stdout=sys.stderr, check=True)

        run(sys.executable, "-m", "venv", "venv")
        run(programs / "pip", "wheel", "--quiet", "--no-deps", f"git+{ROOT.as_uri()}")
        (wheel,) = Path(directory).glob("irtformula-*.whl")
        demo = [programs / "irtformula", "demo"]
        print("| Run | Wall s | CPU s | MB left in the home |\n|---|--:|--:|--:|")
        for label, package in (("a wheel", wheel), ("a git URL", f"git+{ROOT.as_uri()}")):
            run(programs / "pip", "uninstall", "--quiet", "--yes", "irtformula")
            run(programs / "pip", "install", "--quiet", package)
            time_demo(f"From {label}", [*offline, *demo], {"PATH": str(programs)})
        time_demo("`--engine cmdstan`", [*demo, "--engine", "cmdstan"], environment)


if __name__ == "__main__":
    main()
