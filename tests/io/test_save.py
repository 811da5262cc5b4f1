"""`save` rejects objects that a file cannot store, and replaces an existing file safely."""

import errno
import os
import pickle

import pytest
from assertions import raises_naming
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from stored_examples import EXAMPLES, NUMERIC_FRAME, Y_BINARY
from support import assert_close, assert_equal

import oddsmith as od


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def test_save_converts_importable_estimator(path):
    estimator = GaussianNB().fit(NUMERIC_FRAME, Y_BINARY)
    od.save(estimator, path)
    loaded = od.load(path)
    assert isinstance(loaded, od.ImportedModel)
    assert_close(loaded.predict_proba(NUMERIC_FRAME), estimator.predict_proba(NUMERIC_FRAME))


@pytest.mark.parametrize(
    ("model", "reason"), [(RidgeClassifier(), "RidgeClassifier"), (SGDClassifier(), "hinge")]
)
def test_save_gives_importer_reason_for_inconvertible_model(model, reason, path):
    rule = od.DecisionRule(model, calibration="platt").fit(NUMERIC_FRAME, Y_BINARY)
    for unsupported in (rule, rule.model_):
        with raises_naming(ValueError, type(model).__name__, reason, "pickle"):
            od.save(unsupported, path)
    assert not path.exists()
    assert_equal(
        pickle.loads(pickle.dumps(rule)).predict(NUMERIC_FRAME), rule.predict(NUMERIC_FRAME)
    )


@pytest.mark.parametrize("model_type", [od.LDA, GaussianNB])
def test_save_rejects_unfitted_model(model_type, path):
    with raises_naming(od.NotFittedError, model_type.__name__):
        od.save(model_type(), path)


def test_save_rejects_column_name_of_unsupported_type(path):
    model = od.LDA().fit(NUMERIC_FRAME.set_axis(["a", "b", 1j], axis=1), Y_BINARY)
    with raises_naming(od.DataError, "complex", "1j"):
        od.save(model, path)


@pytest.mark.parametrize("failing_function", ["numpy.savez", "os.fsync", "os.replace"])
def test_failed_save_keeps_existing_file(failing_function, path, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    od.save(EXAMPLES["lda"](), path)
    original_content = path.read_bytes()
    monkeypatch.setattr(failing_function, raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        od.save(EXAMPLES["qda"](), path)
    assert path.read_bytes() == original_content
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX permissions and symbolic links")
def test_save_follows_symbolic_link_and_keeps_permissions(path):
    path.touch(0o600)
    link_path = path.with_name("latest")
    link_path.symlink_to(path.name)
    od.save(EXAMPLES["lda"](), link_path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert isinstance(od.load(path), od.LDA)
