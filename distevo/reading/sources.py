"""From a path or a name to a sheet. Content tells the formats apart, so suffixes need not."""

import gzip
import logging
import re
import zlib
from pathlib import Path

from bs4 import UnicodeDammit

from distevo.data import limits
from distevo.errors import InputError
from distevo.reading import arff, delimited, typed, workbook
from distevo.reading.layout import Known
from distevo.reading.options import ReadOptions
from distevo.reading.sheet import Sheet

log = logging.getLogger(__name__)

_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def load_sheet(source: str | Path, options: ReadOptions, known: Known) -> Sheet:
    label = str(source)
    scheme, _, name = label.partition(":")
    if scheme == "sklearn":
        sheet = typed.read_bundled(label, name)
    elif scheme == "openml":
        sheet = typed.read_openml(label, name)
    else:
        sheet = _read_file(label, options, known)
    if not len(sheet) or not sheet.cells:
        raise InputError(f"{source}: there are no rows of data. Save or export it again.")
    return sheet


def keel_partner(source: str | Path) -> Path | None:
    """The test file of a KEEL fold: iris-10-1tst.dat for iris-10-1tra.dat."""
    path = Path(source)
    name = re.sub(r"(?<=[-\d])tra(?=\.(?i:dat(\.gz)?)$)", "tst", path.name)
    return path.with_name(name) if name != path.name and path.with_name(name).is_file() else None


def _read_file(source: str, options: ReadOptions, known: Known) -> Sheet:
    content = _content(source)
    if content.startswith(_PARQUET):
        return typed.read_parquet(source, content)
    if content.startswith(_WORKBOOKS):
        return workbook.read_workbook(source, content, options, known)
    text, encoding = _decode(source, content, options.encoding)
    if arff.is_arff(text):
        return arff.read_arff(source, text)
    utf8 = content if encoding == "utf-8" else text.encode()
    return delimited.read_delimited(source, text, utf8, options, known)


def _content(source: str) -> bytes:
    path = Path(source).expanduser()
    try:
        limits.check_bytes(source, path.stat().st_size)
        content = path.read_bytes()
        if content.startswith(_GZIP):
            with gzip.open(path) as stream:
                # Seeking measures the content without holding it.
                limits.check_bytes(source, stream.seek(limits.MAX_FILE_BYTES + 1))
            content = gzip.decompress(content)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{source}: damaged gzip file ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}. Check the path.") from None
    return content


def _decode(source: str, content: bytes, encoding: str | None) -> tuple[str, str]:
    """The text, with Unix line ends, and the encoding that it was in."""
    decoded = UnicodeDammit(
        content, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"]
    )
    text = decoded.unicode_markup or ""
    if "\0" in text[:1000] and len(re.findall(r"[\0-\x08]", text[:1000])) > len(text[:1000]) / 50:
        raise InputError(
            f"{source}: this is not text, a workbook or Parquet. Export it as CSV or, if it is "
            "text, set `encoding`."
        )
    used = decoded.original_encoding or "utf-8"
    if not used.startswith("utf") and used != (encoding or "").lower():
        log.info("%s: read as %s. If letters look wrong, set `encoding`.", source, used)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text, used
