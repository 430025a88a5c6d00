"""`load`: a saved model, from either of the formats that hold one."""

from pathlib import Path

from gapmeans.errors import InputError
from gapmeans.jobs.destination import MODEL
from gapmeans.jobs.interface import Model
from gapmeans.store import model_file
from gapmeans.stream.estimators.mixture import from_stream_state
from gapmeans.stream.state.stream_file import from_json, is_state
from gapmeans.tables.writing.atomic import PathLike


def load(path: PathLike) -> Model:
    """Read a saved model, of this release or any earlier one. No code in the file is run.

    Parameters
    ----------
    path : path
        A model file, the state of a stream, or a folder of results with its model.json.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is damaged or newer, or is a stream's that is still warming up.

    Examples
    --------
    >>> result = gm.cluster("examples/wells.csv", id="well", ignore="depth_m", out="fitted")
    >>> gm.load("fitted").n_clusters_
    3
    """
    path = Path(path).expanduser()
    path = path / MODEL if path.is_dir() else path
    found = model_file.read_json(path)
    progress = from_json(found, path) if is_state(found) else None
    if progress and progress.model is None:
        raise InputError(
            f"The stream in {str(path)!r} is still warming up, and has no model yet. "
            "Give it more rows."
        )
    manifest, estimator = model_file.from_json(progress.model if progress else found, path)
    if progress and progress.stream:
        estimator = from_stream_state(progress.stream)
    return Model(estimator, manifest, path.absolute())
