"""Tell a file's format from its first bytes, and unpack a compressed file."""

import bz2
import gzip
import lzma
import re
import zlib
from io import BufferedIOBase, BytesIO
from typing import IO
from zipfile import BadZipFile, ZipFile

from gapmeans.errors import InputError
from gapmeans.tables import limits
from gapmeans.tables.text import listing

_READ = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zip": rb"PK\x03\x04",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1.*\0",
    "SPSS": rb"\$FL[23]",
    "SPSS portable": rb".{0,80}ASCII SPSS PORT FILE",
    "Stata": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
_UNREAD = {
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an Access database": rb"\0\x01\0\0Standard (?:Jet|ACE)",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "an ORC file": rb"ORC[\0-\x08\x11]",
    "an Avro file": rb"Obj\x01",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an R data file": rb"RD[XAB][23]\n|[XB]\n\0\0\0",
    "a SAS catalog of labels": rb"\0{12}\xc2\xea\x81\x63",
    "a flow cytometry (FCS) file": rb"FCS[23]\.\d {4}",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar(?:\0|  \0)",
}
_IN_ZIP = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "Index/Document.iwa": "an Apple Numbers or Pages document",
}
_IN_WORKBOOK = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}
_NO_TABLE = re.compile(r"/$|(?:^|/)(?:__MACOSX/|\.(?!\.?/))")
"""Folders and hidden files in a zip archive."""
_HEAD = 4096
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
COMPRESSED = ("gzip", "bzip2", "xz", "zip")


def find_format(data: bytes, may_be_any_text: bool = False) -> str:
    """Return "text" or another format that can be read, and refuse the rest by name."""
    head = data[:_HEAD]
    for name, start in (_READ | _UNREAD).items():
        if re.match(start, head, re.DOTALL):
            if name in _UNREAD:
                raise _unread(name)
            return _zip_format(data) if name == "zip" else name
    # In UTF-16 and UTF-32, every other byte is one of a few.
    wide = head.startswith((b"\xff\xfe", b"\xfe\xff")) or any(
        len(set(head[i::2])) <= 4 for i in (0, 1)
    )
    if not (may_be_any_text or wide) and len(_CONTROL.findall(head)) > len(head) / 20:
        raise _unread("binary, in an unknown format")
    return "text"


def _unread(what: str) -> InputError:
    mend = "Unpack it." if what.endswith("archive") else "Export the table as CSV or Parquet."
    return InputError(f"The file is {what}, which gapmeans does not read. {mend}")


def _zip_format(data: bytes) -> str:
    try:
        names = set(ZipFile(BytesIO(data)).namelist())
    except BadZipFile:
        return "workbook"  # which is the likeliest, and is reported as damaged
    for name in names & _IN_ZIP.keys():
        raise _unread(_IN_ZIP[name])
    return "workbook" if names & _IN_WORKBOOK else "zip"


def _open(packed: BytesIO, kind: str) -> IO[bytes] | BufferedIOBase:
    if kind != "zip":
        return {"gzip": gzip, "bzip2": bz2, "xz": lzma}[kind].open(packed)
    archive = ZipFile(packed)
    names = [name for name in archive.namelist() if not _NO_TABLE.search(name)]
    if len(names) != 1:
        raise InputError(f"The zip archive holds {listing(names) or 'no file'}. Unpack one table.")
    limits.check_memory(2 * archive.getinfo(names[0]).file_size)
    return archive.open(names[0])


def unpack(data: bytes, kind: str) -> bytes:
    """Return the one file in a compressed one. Stop as soon as it promises to be too large."""
    packed, whole, n_lines = BytesIO(data), BytesIO(), 0
    try:
        with _open(packed, kind) as file:
            while chunk := file.read(limits.MAX_LINE_BYTES + 1):
                if not whole.tell() and find_format(chunk, True) == "text" and b"\r" not in chunk:
                    limits.check_line_lengths(chunk)
                whole.write(chunk)
                n_lines += chunk.count(b"\n")
                needed = max(2 * whole.tell(), n_lines * limits.BYTES_PER_CELL)
                limits.check_memory(needed * len(data) // packed.tell())
    except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile, RuntimeError) as error:
        raise InputError(
            f"The {kind} file cannot be unpacked ({error}). Pack it again, with no password."
        ) from None
    return whole.getvalue()
