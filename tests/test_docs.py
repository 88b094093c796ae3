"""The code in the README and the manual runs, and the names that they cite exist."""

import re
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
# A block of code, and what it prints if a block of text follows at once.
BLOCK = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
NUMBER = re.compile(r"\d+(?:\.\d+)?")
FOLDERS = ["polyhedral_sklearn", "tests", "docs", "benchmarks"]


def words_and_numbers(text):
    return NUMBER.sub("0", text).split(), [float(n) for n in NUMBER.findall(text)]


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in PAGES[page]])
def test_the_code_runs_in_order_and_prints_what_is_shown(
    page, tmp_path, monkeypatch, capsys, request
):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    request.addfinalizer(lambda: plt.close("all"))
    text, names = PAGES[page], {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        above = "\n" * text.count("\n", 0, block.start(1))  # for true line numbers
        exec(compile(above + block[1], page, "exec"), names)
        words, numbers = words_and_numbers(capsys.readouterr().out)
        if block[2] is not None:
            shown_words, shown_numbers = words_and_numbers(block[2])
            assert words == shown_words
            assert numbers == pytest.approx(shown_numbers, rel=0.02)


@cache
def source_paths():
    """Return every file and folder of the project, as "/a/b.py" and "/a/"."""
    found = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    found += [path.parent for path in found]
    return {
        f"/{path.relative_to(ROOT).as_posix()}{'/' * path.is_dir()}" for path in found
    }


@pytest.mark.parametrize("page", PAGES)
def test_cited_files_and_tests_exist(page):
    text = PAGES[page]
    paths = re.findall(r"(?<![$\w])[\w/]+\.py\b|(?<=`)[\w/]+/(?=`)", text)
    assert not [
        path
        for path in paths
        if not any(known.endswith(f"/{path}") for known in source_paths())
    ]
    for line in text.splitlines():
        if file := re.search(r"(test_\w+\.py)::", line):
            files = (ROOT / "tests").rglob(file[1])
            source = "".join(path.read_text(encoding="utf-8") for path in files)
            names = re.findall(r"\btest_\w+(?=`)", line)
            assert not [name for name in names if f"def {name}(" not in source]
