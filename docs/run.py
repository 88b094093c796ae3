"""Run part of this project in a virtual environment, which is made on first use.

python docs/run.py example              tune, pickle, reload and score a model
python docs/run.py tests [ARGS]         run the tests; ARGS go to pytest
python docs/run.py benchmarks [ARGS]    run the benchmarks; try --help
python docs/run.py dev ARGS             run Python with the development tools
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

WORKERS = ["--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]

# For each command, the extra that it needs and the arguments that it gives to Python.
COMMANDS = {
    "example": ("", [str(ROOT / "docs" / "examples" / "breast_cancer.py")]),
    "tests": ("dev", ["-m", "pytest", "--quiet", *WORKERS]),
    "benchmarks": ("bench", ["-m", "benchmarks"]),
    "dev": ("dev", []),
}

TEST_VARIABLES = {
    "OPENBLAS_NUM_THREADS": "1",  # there is already a process on every core
    "OMP_NUM_THREADS": "1",
    "NUMBA_DISABLE_JIT": "1",  # SHAP would compile for longer than its tests run
}


def set_up(extra: str) -> Path:
    """Return the Python of an environment that holds this checkout and the extra."""
    folder = ROOT / (f".venv-{extra}" if extra else ".venv")
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = folder / "installed"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).digest()
    if not (python.exists() and stamp.exists()):
        venv.create(folder, clear=True, symlinks=os.name != "nt", with_pip=True)
    elif stamp.read_bytes() == wanted:
        return python
    print(f"Setting up {folder.name}", file=sys.stderr, flush=True)
    options = ["--quiet", "--no-compile", "--disable-pip-version-check"]
    target = f".[{extra}]" if extra else "."
    install = [python, "-m", "pip", "install", *options, "--editable", target]
    if subprocess.call(install, cwd=ROOT, stdout=sys.stderr):
        sys.exit(f"pip could not install the project in {folder.name}.")
    stamp.write_bytes(wanted)
    return python


def main(command: str = "", *arguments: str) -> "int | str":
    """Return the command's exit status, or else the usage."""
    if command not in COMMANDS:
        return __doc__
    if sys.version_info < (3, 10):  # noqa: UP036
        return "This project needs Python 3.10 or later."
    extra, start = COMMANDS[command]
    python = set_up(extra)
    variables = {
        **os.environ,
        "PYTHONPATH": str(ROOT),
        # pip compiled nothing, so keep what is compiled on use, in the environment.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(python.parents[1] / "bytecode"),
    }
    if command == "tests":
        os.chdir(ROOT)
        variables.update(TEST_VARIABLES)
    return subprocess.call([python, *start, *arguments], env=variables)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
