import io
import json
import zipfile

import numpy as np
import pytest
from made import FAST, labelled

import foldwise
from foldwise import InputError
from foldwise.store import archive
from foldwise.store.output import claimed, write_folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "run"
    foldwise.train(labelled(), "target", out=folder, **FAST)
    return folder / "model.foldwise"


def rewritten(model, path, change):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, change(name, source.read(name)))
    return path


def with_manifest(model, path, edit):
    def change(name, content):
        if name != "manifest.json":
            return content
        manifest = json.loads(content)
        edit(manifest)
        return json.dumps(manifest)

    return rewritten(model, path, change)


def test_state_survives_the_round_trip(tmp_path):
    state = {"a": [np.arange(6.0).reshape(2, 3).T, {"$array": "only text"}], "b": np.float32(0.5), "c": None}
    archive.write_archive(tmp_path / "file", "thing", state)
    kind, back = archive.read_archive(tmp_path / "file")
    np.testing.assert_array_equal(back["a"][0], state["a"][0])
    assert (kind, back["a"][1], back["b"], back["c"]) == ("thing", {"$array": "only text"}, 0.5, None)


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_or_flipped_file_is_refused_or_unharmed(model, tmp_path, seed):
    rng, content = np.random.default_rng(seed), bytearray(model.read_bytes())
    at = rng.integers(len(content))
    content[at] ^= 0x5A
    (tmp_path / "m").write_bytes(content[:at] if seed % 3 == 0 else content)
    try:
        predicted = foldwise.predict(tmp_path / "m", labelled())
    except InputError as error:
        assert "damaged" in str(error) or "too large" in str(error)
    else:  # the byte was in a field that zip readers ignore
        assert predicted.equals(foldwise.predict(model, labelled()))


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path):
    with pytest.raises(InputError, match="Upgrade"):
        foldwise.load(with_manifest(model, tmp_path / "m", lambda manifest: manifest.update(format=99)))


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["state"].pop("ensemble"),
        lambda manifest: manifest["state"]["inputs"].pop("x1"),
        lambda manifest: manifest["state"]["ensemble"]["members"][0].update(family="os.system"),
        lambda manifest: manifest["state"]["ensemble"]["members"][0].update(state={}),
    ],
)
def test_parts_that_do_not_fit_are_refused_on_loading(model, tmp_path, edit):
    with pytest.raises(InputError):
        foldwise.load(with_manifest(model, tmp_path / "m", edit))


def test_pickled_arrays_are_refused(model, tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    path = rewritten(model, tmp_path / "m", lambda name, content: pickled.getvalue() if "arrays" in name else content)
    with pytest.raises(InputError, match="damaged"):
        foldwise.load(path)


def test_an_oversized_file_is_refused(model, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        foldwise.load(model)


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    def full_disk(path):
        raise OSError("No space left on device")

    write_folder(tmp_path / "out", {"a": "old", "b": "old"}, overwrite=False)
    with pytest.raises(InputError, match="--overwrite"):
        write_folder(tmp_path / "out", {"a": "new"}, overwrite=False)
    with pytest.raises(OSError, match="No space"):
        write_folder(tmp_path / "out", {"a": "new", "b": full_disk}, overwrite=True)
    assert {path.name: path.read_text() for path in (tmp_path / "out").glob("[!.]*")} == {"a": "old", "b": "old"}


def test_a_folder_has_one_writer(tmp_path):
    with claimed(tmp_path / "out"), pytest.raises(InputError, match="Another process"):
        foldwise.train(labelled(), "target", out=tmp_path / "out", **FAST)
