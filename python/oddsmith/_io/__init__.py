"""Model files. docs/files.md gives the format.

`archive` is the container, and `values` converts objects to JSON and arrays. `schema` maps the
names in a file to classes and attributes, and `migrations` upgrades older versions. `states` and
`checks` rebuild and validate each object.
"""

from __future__ import annotations

import os
from typing import Any

from oddsmith._base.estimator import FittableEstimator
from oddsmith._interop.adapter.components import is_estimator
from oddsmith._interop.imported import ImportedModel
from oddsmith._interop.scikit_learn.convert import from_sklearn
from oddsmith._io import archive
from oddsmith._io.migrations import UnknownContentError
from oddsmith._io.schema import ROOT_KINDS, get_kind_name
from oddsmith._io.states import PICKLE_ADVICE
from oddsmith._io.values import Decoder, Encoder
from oddsmith._oddsmith import __version__
from oddsmith.errors import DataError, NotFittedError


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write an object to one file, which contains no pickle.

    Parameters
    ----------
    obj : object
        A fitted model, index, calibrator, rule or stream, or a `MultivariateNormal`. Another
        library's estimator, alone or in a rule, is stored as `from_sklearn` converts it.
    path : str or path-like
        The file to write. An existing file stays intact until the new one is complete.

    Raises
    ------
    NotFittedError
        If `obj` is an estimator that is not fitted.
    ValueError
        If `obj` is, or wraps, another library's estimator that `from_sklearn` rejects.
    DataError
        If a label, level, column name or parameter has a type that the format does not support.
    OSError
        If `path` cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     od.save(od.KNN(1).fit([[0], [9]], ["near", "far"]), f"{directory}/model.odd")
    ...     od.load(f"{directory}/model.odd").predict([[1]]).tolist()
    ['near']
    """
    if get_kind_name(obj) not in ROOT_KINDS:
        obj = _import_estimator(obj)
    if isinstance(obj, FittableEstimator):
        obj._fitted  # noqa: B018 - raises NotFittedError
    encoder = Encoder()
    archive.write_archive(path, encoder.encode(obj), encoder.arrays)


def _import_estimator(obj: Any) -> ImportedModel:
    reason = "."
    if is_estimator(obj) and not isinstance(obj, FittableEstimator):
        try:
            return from_sklearn(obj)
        except NotFittedError:
            raise
        except ValueError as error:
            reason = f": {error}"
    raise ValueError(
        "save takes as obj one of oddsmith's models, indexes, calibrators, rules or streams, or an "
        f"estimator that can be imported, not this {type(obj).__name__}{reason} {PICKLE_ADVICE}"
    )


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `save` wrote, in this or any earlier release. No code from it is run.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    object
        The stored model, index, calibrator, rule, stream or distribution.

    Raises
    ------
    DataError
        If the file is damaged, is not an oddsmith file, or was written by a later release.
    OSError
        If `path` cannot be read.
    """
    with open(path, "rb") as file:
        try:
            content, arrays, version = archive.read_archive(file)
            loaded = Decoder(arrays, version).decode(content)
            if get_kind_name(loaded) not in ROOT_KINDS:
                raise ValueError("it contains no model")
        except (MemoryError, ImportError):
            raise
        except UnknownContentError as error:
            raise DataError(
                f"{os.fspath(path)} uses {error}, which is newer than oddsmith {__version__}. "
                "Upgrade oddsmith."
            ) from None
        except Exception as error:
            message = f"{os.fspath(path)} is damaged, or is not an oddsmith file: {error}"
            raise DataError(message) from error
    return loaded
