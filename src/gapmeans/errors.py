"""The exception for input that the user can mend, and the warning for what was decided."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

from gapmeans.messages import Message, Part

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_quiet = ContextVar("quiet", default=False)


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the mend.

    Attributes
    ----------
    message : str
        Its text, which the command words with flags in place of keywords.

    Examples
    --------
    >>> try:
    ...     gm.FuzzyCMeans(2, m=1).fit([[0], [1], [2]])
    ... except gm.InputError as error:
    ...     print(error)
    m=1 must be a number above 1 or 'auto'.
    """

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


def nearest(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known name closest to `name`, or "" if none is close."""
    folded = {option.casefold(): option for option in known}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    return f" Did you mean {folded[matches[0]]!r}?" if matches else ""


class Notice(UserWarning):
    """Something decided on the user's behalf. Results and estimators also keep their notices.

    Attributes
    ----------
    args : tuple of str
        Its text, as in any warning.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always", category=gm.Notice) as said:
    ...     model = gm.FuzzyCMeans(2).fit([[0, 7], [1, 7], [9, 7]])
    >>> print(said[0].message)
    Column 1 is constant, and is left out.
    """


def announce(notices: Iterable[str], depth: int = 1) -> None:
    """Warn of each notice once, from the code `depth` calls above the caller."""
    if not _quiet.get():
        for text in dict.fromkeys(notices):
            warnings.warn(str(text), Notice, stacklevel=depth + 2)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence `announce` in this thread alone; warning filters belong to the whole process."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def printable(text: str) -> str:
    """Return text that a terminal will show and not obey: control characters are spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
