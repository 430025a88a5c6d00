"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""

import polars as pl

_TRIGGER = r"(?:\s*[=+\-@]|[\t\r])"
# A signed number in any notation, or a sign alone, can call nothing.
_HARMLESS = r"^'*\s*[+-][\d.,'’\s%‰\p{Sc}]*(?:[eE][+-]?\d+[\s%‰\p{Sc}]*)?$"


def _is_risky(text: pl.Expr) -> pl.Expr:
    return text.str.contains(f"^'*{_TRIGGER}") & ~text.str.contains(_HARMLESS)


def escape(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before formula-like text, and before text that `unescape` would change."""
    return pl.when(_is_risky(text)).then("'" + text).otherwise(text).name.keep()


def escaped(frame: pl.DataFrame) -> pl.DataFrame:
    """`escape` a frame's text. Most columns hold plain numbers alone, which is quicker to see."""
    texts = [j for j, kind in enumerate(frame.dtypes) if kind == pl.String]
    if not texts:
        return frame
    plain = frame.select(pl.nth(texts).str.contains(r"^-?[0-9.]*$").all()).row(0)
    others = [j for j, harmless in zip(texts, plain, strict=True) if not harmless]
    return frame.with_columns(escape(pl.nth(others))) if others else frame


def unescape(text: pl.Expr) -> pl.Expr:
    """Undo `escape`."""
    return pl.when(_is_risky(text)).then(text.str.strip_prefix("'")).otherwise(text).name.keep()
