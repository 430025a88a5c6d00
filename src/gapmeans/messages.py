"""Sentences that carry their facts, so that each can be worded for Python or for the command."""

import re
import shlex
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

_FLAGS = {"k": "-k", "n_clusters": "-k", "out": "-o", "random_state": "--seed"}
_MOST_VALUES = 6


class Option(NamedTuple):
    """An option by its Python keyword, alone or with a value. A tuple holds several values."""

    name: str
    value: Any = None
    is_setting: bool = False
    """The command has no flag for it, and takes it through `--set`."""

    def __str__(self) -> str:
        if isinstance(self.value, tuple):
            more = ", …" if self.value[_MOST_VALUES:] else ""
            return f"{self.name}=[{', '.join(map(repr, self.value[:_MOST_VALUES]))}{more}]"
        return f"`{self.name}`" if self.value is None else f"{self.name}={self.value!r}"

    def words(self) -> list[str]:
        """The option as the command takes it."""
        if self.is_setting:
            return ["--set", self.name if self.value is None else f"{self.name}={self.value}"]
        flag = _FLAGS.get(self.name, "--" + self.name.replace("_", "-"))
        if self.value is None or self.value is True:
            return [flag]
        values = self.value if isinstance(self.value, tuple) else (self.value,)
        if isinstance(self.value, Mapping):
            values = tuple(f"{key}={value}" for key, value in self.value.items())
        return [word for value in values or ("",) for word in (flag, str(value))]

    def for_command(self) -> str:
        """The same, quoted for the shell, and cut short if it is long."""
        words = self.words()
        more = " and so on" if words[2 * _MOST_VALUES :] else ""
        return shell_line(words[: 2 * _MOST_VALUES]) + more


class Row(NamedTuple):
    """A row of the input, counted from 1, at the start of a sentence."""

    number: int

    def __str__(self) -> str:
        return f"Row {self.number}"


Part = str | Option | Row


class Message(str):
    """Text in Python's words that remembers the options and rows in it.

    Join messages with `Message(first, " ", second)`: `+` and f-strings give plain text.
    """

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        flat = tuple(p for part in parts for p in (part.parts if isinstance(part, cls) else [part]))
        message = super().__new__(cls, "".join(map(str, flat)))
        message.parts = flat
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts

    def map(self, change: Callable[[Part], Part]) -> "Message":
        """The message with some of its parts replaced."""
        return Message(*map(change, self.parts))


def for_command(text: str) -> str:
    """A message with flags in place of keywords."""
    return str(Message(text).map(lambda p: p.for_command() if isinstance(p, Option) else p))


def shell_line(words: list[str]) -> str:
    """Words as this system's shell takes them."""
    return " ".join(map(_windows_quote if sys.platform == "win32" else shlex.quote, words))


def _windows_quote(word: str) -> str:
    """Quote for cmd.exe. `subprocess.list2cmdline` would leave its `&`, `|` and `^` bare."""
    if re.fullmatch(r"[\w.:=+/\\-]+", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
