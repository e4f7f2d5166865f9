"""Streaming the documents of a corpus, from disk or from the Hub."""

import gzip
import hashlib
import io
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..limits import MAX_DOCUMENT_LENGTH
from ..messages import InputError, series
from ..tabular.encoding import detect_encoding, undecodable
from ..tabular.reading import JSON_SUFFIXES
from ..tabular.records import HALF_CHARACTER, JSON, TOO_DEEP
from .settings import BUILTIN_CORPUS, CorpusSettings

BUILTIN_NAME = "built-in sentences (model-written)"
_BUILTIN_FILE = Path(__file__).parent / "data" / "sentences.txt"
_TEXT_COLUMNS = ("text", "body", "content", "sentence")
_NAME_COLUMNS = ("url", "title", "id")
_SAMPLE_BYTES = 1 << 18
# How zip, gzip, bzip2, xz and zstd begin.
_PACKED = (b"PK\3\4", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"(\xb5/\xfd")


class Document(NamedTuple):
    name: str
    text: str


def corpus_name(corpus: CorpusSettings) -> str:
    if corpus.source == BUILTIN_CORPUS:
        return BUILTIN_NAME
    return Path(corpus.source).name if Path(corpus.source).is_absolute() else corpus.source


def _local_file(corpus: CorpusSettings) -> Path | None:
    if corpus.source == BUILTIN_CORPUS:
        return _BUILTIN_FILE
    return Path(corpus.source) if Path(corpus.source).is_absolute() else None


def local_fingerprint(corpus: CorpusSettings) -> str | None:
    """Only the size and the first 16 MB are compared, as a corpus can be very large."""
    path = _local_file(corpus)
    if path is None or not path.is_file():
        return None
    with path.open("rb") as file:
        return f"{path.stat().st_size}:{hashlib.sha256(file.read(1 << 24)).hexdigest()[:16]}"


@contextmanager
def open_corpus(
    corpus: CorpusSettings, commit: str | None, encoding: str | None
) -> Iterator[tuple[Iterator[Document], str | None]]:
    """The documents, read only as they are asked for, and the Hub commit that they are from."""
    if path := _local_file(corpus):
        if not path.is_file():
            raise InputError(
                f"corpus.source: {path} is not a file. Paths are relative to the study."
            )
        with path.open("rb", buffering=_SAMPLE_BYTES) as file:
            yield _documents(file, path.name, corpus.text_column, encoding), commit
    elif corpus.file is None:
        raise InputError(
            f"corpus.source: '{corpus.source}' is not a file. For a dataset on the Hub, "
            "also set corpus.file to one of its files."
        )
    else:
        from .hub_file import hub_file

        with hub_file(corpus.source, corpus.file, commit or corpus.revision) as (remote, commit):
            file = io.BufferedReader(remote, _SAMPLE_BYTES)
            yield _documents(file, corpus.file, corpus.text_column, encoding), commit


def _documents(
    file: Any, name: str, column: str | None, encoding: str | None
) -> Iterator[Document]:
    suffixes = [suffix.lower() for suffix in Path(name).suffixes] or [""]
    if suffixes[-1] == ".parquet":
        yield from _parquet_documents(file, name, column)
        return
    try:
        if suffixes[-1] == ".gz":
            file = io.BufferedReader(gzip.GzipFile(fileobj=file), _SAMPLE_BYTES)
            suffixes.pop()
        beginning = _beginning(file)
        if beginning.startswith(_PACKED):
            raise InputError(
                f"The corpus {name} is an archive. Unpack it, or gzip its text as .gz."
            )
        text = io.TextIOWrapper(file, encoding=detect_encoding(beginning, name, encoding))
        lines = _lines(text, name)
        if suffixes and suffixes[-1] in JSON_SUFFIXES:
            yield from _json_documents(lines, name, column)
        else:
            yield from _text_documents(lines)
    except UnicodeError as error:
        raise undecodable(f"The corpus {name}", error) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The corpus {name} is not a whole gzip file ({error}).") from None


def _beginning(file: io.BufferedReader) -> bytes:
    """A sample that ends between two characters, in UTF-8, UTF-16 and UTF-32 alike."""
    sample = file.peek(_SAMPLE_BYTES)
    if len(sample) < _SAMPLE_BYTES:
        return sample
    ends = range(_SAMPLE_BYTES, 0, -4)
    return sample[: next((end for end in ends if sample[end - 2 : end].isascii()), 0)]


def _lines(text: IO[str], name: str) -> Iterator[str]:
    while line := text.readline(MAX_DOCUMENT_LENGTH + 2):
        if len(line) > MAX_DOCUMENT_LENGTH + 1:
            raise InputError(
                f"The corpus {name} has a line past the limit of {MAX_DOCUMENT_LENGTH:,} "
                "characters. Give each document a line of its own."
            )
        yield line


def _text_documents(lines: Iterator[str]) -> Iterator[Document]:
    """A line is a document, unless it carries on a sentence that was wrapped."""
    first, pieces = 0, []
    for place, line in enumerate(map(str.strip, lines), start=1):
        wrapped = pieces and line and pieces[-1][-1] not in ".!?。！？" and not line[0].isupper()
        if pieces and (not wrapped or len(pieces) >= 1000):
            yield Document(f"line {first}", " ".join(pieces))
            pieces = []
        if line:
            first = first if pieces else place
            pieces.append(line)
    if pieces:
        yield Document(f"line {first}", " ".join(pieces))


def _json_documents(lines: Iterator[str], name: str, column: str | None) -> Iterator[Document]:
    for place, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            record = JSON.decode(line)
        except json.JSONDecodeError:
            record = None
        except RecursionError:
            raise InputError(f"The corpus {name}, line {place}: {TOO_DEEP}.") from None
        if not isinstance(record, dict):
            raise InputError(f"The corpus {name}, line {place}: is not one JSON object a line.")
        column = _text_column(list(record), f"{name}, line {place},", column)
        yield _document(record, column, f"line {place}", name)


def _parquet_documents(file: IO[bytes], name: str, column: str | None) -> Iterator[Document]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file, pre_buffer=False, buffer_size=_SAMPLE_BYTES)
        names = table.schema_arrow.names
        column = _text_column(names, name, column)
        columns = list({column, *(key for key in _NAME_COLUMNS if key in names)})
        batches = table.iter_batches(batch_size=64, columns=columns, use_threads=False)
        records = (record for batch in batches for record in batch.to_pylist())
        for place, record in enumerate(records, start=1):
            yield _document(record, column, f"row {place}", name)
    except pa.ArrowException as error:
        raise InputError(f"The corpus {name} is not a readable Parquet file ({error}).") from None


def _text_column(names: Sequence[str], origin: str, column: str | None) -> str:
    wanted = [column] if column else _TEXT_COLUMNS
    found = next((name for name in wanted if name in names), None)
    if found is None:
        raise InputError(
            f"The corpus {origin} has no column {' or '.join(wanted)}. "
            f"Set corpus.text_column to one of: {series(names)}."
        )
    return found


def _document(record: dict[str, Any], column: str, place: str, name: str) -> Document:
    if not isinstance(record[column], str | None):
        raise InputError(
            f"The corpus {name}, {place}: {column} is not text. Set corpus.text_column."
        )
    title = next((str(record[key]) for key in _NAME_COLUMNS if record.get(key)), place)
    # A program that cut a text short may have left half of a character.
    return Document(*(HALF_CHARACTER.sub("\ufffd", text) for text in (title, record[column] or "")))
