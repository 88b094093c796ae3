"""Certificates as files: nothing is lost, and a bad file gets a clear error."""

import json
import re
from fractions import Fraction
from pathlib import Path
from sys import hash_info

import numpy as np
import pytest
from oracles import noisy_problem

from polyhedral_sklearn import ProperPolyhedralClassifier as Proper
from polyhedral_sklearn.certificates import conflicts, load, save, verify
from polyhedral_sklearn.datasets import make_polyhedron

X, y = np.array([[0.0], [1], [2]]), np.array([1, 0, 1])
MANUAL = Path(__file__).parents[2] / "docs" / "proofs.md"


@pytest.fixture(scope="module")
def proof():
    return Proper(1, inside="positive").fit(X, y).certificate_


@pytest.fixture
def path(tmp_path):
    return tmp_path / "proof.json"


def reloaded(certificate, path, **options):
    save(certificate, path)
    return load(str(path), **options)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed"])
def test_a_list_comes_back_bit_for_bit(kernel, path):
    X, y = noisy_problem(60, 2, classes=3)
    X = X @ X.T if kernel == "precomputed" else X
    saved = [None, *Proper(2, 0.6, kernel=kernel).fit(X, y).certificate_]
    loaded = reloaded(saved, path)
    np.testing.assert_equal(loaded, saved)
    assert verify(loaded, X, y, strict=True)
    assert reloaded([None] * 3, path) == [None] * 3


def test_extreme_numbers_lose_no_bit(proof, path):
    weights = np.array([5e-324, np.nextafter(1, 0), np.finfo(float).max])
    third = np.longdouble(1) / 3
    params = {"gamma": third, "degree": np.int8(3), "coef0": Fraction(1, 3)}
    changed = {"weights": weights, "margin": 1e-320, "t": 10**30}
    loaded = reloaded(proof | changed | {"kernel_params": params}, path)
    np.testing.assert_equal({key: loaded[key] for key in changed}, changed)
    gamma = Fraction(*third.as_integer_ratio())
    assert loaded["kernel_params"] == params | {"gamma": gamma}


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([-1, 2], np.float32),
        np.array([0, 2**60 + 1], np.longdouble),
        np.array(["1", '2 "é"\n😀\ud800']),
        np.array(["", "a\0"], object),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        np.array([0, 10**15 + 1], "M8[us]"),
        np.array([0, 10**18 + 1], "M8[ns]"),
        np.array([0, 10**17 + 1], "m8[us]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_of_every_type(classes, path):
    model = Proper(1, inside="positive").fit(X, classes[y])
    loaded = reloaded(model.certificate_, path)
    assert loaded["inside_class"] == model.certificate_["inside_class"]
    assert verify(loaded, X, classes[y], strict=True)
    assert not verify(loaded, X, classes[1 - y])


def test_a_callable_is_supplied_again_and_its_parameters_are_kept(path):
    def kernel(A, B, metric, **others):
        return A @ metric @ B.T

    others = {"a": (1, [None, True]), "b": {(1, "x"): -np.inf}, "c": b"\xff"}
    params = {"metric": np.array([[0.1]], np.float32), **others}
    model = Proper(1, kernel=kernel, kernel_params=params).fit(X, y)
    loaded = reloaded(model.certificate_, path, kernel=kernel)
    assert verify(loaded, X, y, strict=True)
    assert repr(loaded["kernel_params"]) == repr(params)

    bare = load(path)
    assert conflicts(bare).tolist() == conflicts(loaded).tolist()
    with pytest.raises(ValueError, match=r"load\(path, kernel="):
        verify(bare, X, y, strict=True)
    with pytest.raises(ValueError, match="callable"):
        load(path, kernel="linear")
    with pytest.raises(ValueError, match="pass no callable"):
        reloaded(loaded | {"kernel": "linear"}, path, kernel=kernel)


def test_a_failed_save_leaves_the_old_file(proof, path, monkeypatch):
    path.write_bytes(b"old")
    for junk, message in [
        (None, "refuted"),
        ([proof, {}], "lacks"),
        (proof | {"kernel_params": {"base": len}}, r"kernel_params\['base'\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            save(junk, path)
    with pytest.raises(ValueError, match="not a file"):
        save(proof, path.parent)

    def disk_full(file, text, encoding):
        file.write_bytes(b"{")
        raise OSError("No space left")

    monkeypatch.setattr(Path, "write_text", disk_full)
    with pytest.raises(OSError, match="No space"):
        save(proof, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"\x80\x04\x95 a pickle", "not valid JSON"),
        (b"[1, 2]", "format is not"),
        (b'{"version": 1}', "format is not"),
        (b"[" * 10**6, "nested too deeply"),
        (b'{"a":' * 10**5 + b"1" + b"}" * 10**5, "nested too deeply"),
    ],
    ids=range(6),
)
def test_foreign_files(content, message, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"proof.json.*{message}"):
        load(path)


def test_damaged_files(proof, path):
    save(proof, path)
    text = path.read_text(encoding="ascii").strip()
    document = json.loads(text)
    stored = document["certificate"]
    junk = [[[1]], {"x": 1}, {"ratio": [1, 0]}, {"array": ["U999999999", [1], [1]]}]
    entries = [
        *({k: v for k, v in stored.items() if k != key} for key in stored),
        *(stored | {key: j} for key in stored.keys() - {"kernel_params"} for j in junk),
        *(stored | {"kernel_params": j} for j in [[], {"gamma": {"date": 1}}]),
        *(stored | {"rows": [0, 1, j]} for j in [2.0, True, 2**70, -1, None]),
        *(stored | {"margin": j} for j in [np.nan, np.inf, "1"]),
        *([[stored]], [], None, stored | {"t": True}),
    ]
    for damaged in [
        *(text[:length] for length in range(0, len(text), 7)),
        *(json.dumps(document | {"certificate": entry}) for entry in entries),
        *(json.dumps(document | {"version": j}) for j in [None, 0, "1"]),
        text.replace('"t":', '"t": 9, "t":'),
    ]:
        path.write_text(damaged, encoding="ascii")
        with pytest.raises(ValueError, match="Cannot load a certificate"):
            load(path)
    path.write_text(json.dumps(document | {"version": 2}), encoding="ascii")
    with pytest.raises(ValueError, match="newer"):
        load(path)


ENDLESS = {"array": ["float64", [10**17, 0], []]}  # no cells, in very many rows


@pytest.mark.parametrize(
    "value",
    [
        {"ratio": ["1e99999999", None]},
        {"ratio": {"tuple": ["1e-99999999", None]}},
        {"ratio": [1, 2, 3]},
        {"tuple": ENDLESS},
        {"dict": ENDLESS},
        {"dict": [ENDLESS]},
        {"dict": [[k * hash_info.modulus, 0] for k in range(1000)]},
        {"microseconds": ENDLESS},
        {"array": ["float64", ENDLESS, []]},
        {"array": ["float64", [0], [ENDLESS]]},
    ],
    ids=range(10),
)
def test_values_that_would_take_for_ever_to_build_are_refused(value, proof, path):
    save(proof, path)
    document = json.loads(path.read_bytes())
    for change in {"margin": value}, {"kernel_params": {"a": [value]}}:
        changed = {"certificate": document["certificate"] | change}
        path.write_text(json.dumps(document | changed), encoding="ascii")
        with pytest.raises(ValueError, match="Cannot load a certificate"):
            load(path)


@pytest.mark.parametrize("gamma", ["1e99999999", "0." + "1" * 10**6], ids=len)
def test_text_that_stands_for_an_endless_number_proves_nothing(gamma, proof, path):
    loaded = reloaded(
        proof | {"kernel": "rbf", "kernel_params": {"gamma": gamma}}, path
    )
    with pytest.raises(ValueError, match="out of range"):
        verify(loaded, X, y, strict=True)


def manual_block(language, containing):
    text = MANUAL.read_text(encoding="utf-8")
    blocks = re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
    return next(block for block in blocks if containing in block)


def test_the_file_in_the_manual_loads(path):
    path.write_text(manual_block("json", "version"), encoding="ascii")
    assert verify(load(path), X, y, strict=True)


@pytest.mark.parametrize("seed", range(3))
def test_the_checker_in_the_manual_agrees_with_verify(seed, path):
    source, names = manual_block("python", "def check("), {}
    exec(source[: source.rindex("\nwith ")], names)
    X, y = make_polyhedron(600, 8, n_faces=4, margin=0.05, random_state=seed)
    proof = Proper(3, 0.05, inside="positive", max_nodes=None).fit(X, y).certificate_

    def verdict(**change):
        save(proof | change, path)
        stored = json.loads(path.read_bytes())["certificate"]
        passed = names["check"](stored, X.tolist(), y.tolist())
        assert passed == verify(load(path), X, y)
        return passed

    assert verdict()
    assert not verdict(t=4)  # the planted faces separate the data
    assert not verdict(t=None)
    assert not verdict(weights=proof["weights"] ** 0, margin=1e-3)
    rng, verdicts = np.random.default_rng(seed), set()
    for at, entry in enumerate(proof["tree"]):
        other = rng.choice(proof["tree"][(proof["tree"] < 0) == (entry < 0)])
        changed = np.where(np.arange(len(proof["tree"])) == at, other, proof["tree"])
        verdicts.add(verdict(tree=changed))
        assert not verdict(tree=np.delete(proof["tree"], at))
    assert False in verdicts
