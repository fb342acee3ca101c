"""Reads a MovieLens download: a directory or a zip file, in the 100K, 1M or latest layout."""

import csv
import io
import math
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import charset_normalizer
import click

from pgrec_sql.demo.dataset import Dataset, Movie, Rating
from pgrec_sql.errors import PgrecError

type File = Path | zipfile.Path
type FieldParsers = Mapping[str, Callable[[str], Any]]

FORMAT_HINT = "Use the files as grouplens.org publishes them."
TITLE_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # cp1252 has every printable character of Latin-1
READ_SIZE = 1 << 18
MAX_ID = 2**31 - 2  # the tour inserts max(id) + 1 into an int column
NO_GENRE_MARKERS = ("", "(no genres listed)", "unknown")
# The columns of u.item that flag a genre with 1, in order.
GENRE_FLAG_COLUMNS = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western"),
)


@dataclass(frozen=True)
class Layout:
    """A separator of None means CSV with a header."""

    ratings_file_name: str
    movies_file_name: str
    ratings_separator: str | None = None
    movies_separator: str | None = None
    has_genre_flags: bool = False


LAYOUTS = (
    Layout("u.data", "u.item", "\t", "|", has_genre_flags=True),
    Layout("ratings.dat", "movies.dat", "::", "::"),
    Layout("ratings.csv", "movies.csv"),
)


def read_dataset(path: Path) -> Dataset:
    """Locates the files now, and parses their rows lazily. The movies file is optional."""
    directory, ratings_file, layout = _find_ratings_file(path)
    movies_file = _find_file(directory, layout.movies_file_name)
    return Dataset(_read_movies(movies_file, layout) if movies_file else (), _read_ratings(ratings_file, layout))


def _find_ratings_file(path: Path) -> tuple[File, File, Layout]:
    """Returns (directory, file, layout). Searches `path`, then its subdirectories: each published zip has one."""
    if not (path.is_dir() or zipfile.is_zipfile(path)):
        raise PgrecError(f"{path} is neither a directory nor a valid zip file", "Pass the download, or its directory.")
    root: File = path if path.is_dir() else zipfile.Path(path)
    for directories in ([root], root.iterdir()):
        matches = [
            (directory, file, layout)
            for directory in directories
            for layout in LAYOUTS
            if (file := _find_file(directory, layout.ratings_file_name))
        ]
        if len(matches) > 1:
            names = ", ".join(sorted(f"{directory.name}/{file.name}" for directory, file, _ in matches))
            raise PgrecError(f"{path} contains several ratings files: {names}", "Pass a directory that contains one.")
        if matches:
            return matches[0]
    expected_names = ", ".join(layout.ratings_file_name for layout in LAYOUTS)
    raise PgrecError(f"{path} contains none of {expected_names}", FORMAT_HINT)


def _find_file(directory: File, lowercase_name: str) -> File | None:
    try:
        entries: Iterable[File] = directory.iterdir() if directory.is_dir() else ()
        return next((entry for entry in entries if entry.name.lower() == lowercase_name and entry.is_file()), None)
    except PermissionError:
        return None


def _read_movies(file: File, layout: Layout) -> Iterator[Movie]:
    parsers: dict[str, Callable[[str], Any]] = {"movieId": _parse_id, "title": str.strip}
    if layout.has_genre_flags:
        parsers |= {"releaseDate": str, "videoReleaseDate": str, "url": str} | dict.fromkeys(GENRE_FLAG_COLUMNS, int)
    else:
        parsers["genres"] = lambda text: [genre.strip() for genre in text.split("|")]
    for row in _parse_rows(file.name, _decode_movie_lines(file), layout.movies_separator, parsers):
        genres = [name for name in GENRE_FLAG_COLUMNS if row[name]] if layout.has_genre_flags else row["genres"]
        yield Movie(row["movieId"], row["title"], [genre for genre in genres if genre not in NO_GENRE_MARKERS])


def _read_ratings(file: File, layout: Layout) -> Iterator[Rating]:
    parsers = {"userId": _parse_id, "movieId": _parse_id, "rating": _parse_rating, "timestamp": _parse_timestamp}
    for row in _parse_rows(file.name, _stream_rating_lines(file), layout.ratings_separator, parsers):
        yield Rating(*row.values())


def _decode_movie_lines(file: File) -> Iterator[str]:
    text = charset_normalizer.from_bytes(file.read_bytes(), cp_isolation=TITLE_ENCODINGS, threshold=1).best()
    if text is None:
        raise UnicodeError("it is not text in UTF-8, UTF-16 or Latin-1")
    yield from io.StringIO(str(text), newline=None)


def _stream_rating_lines(file: File) -> Iterator[str]:
    """Reads incrementally, with a progress bar, because the largest downloads have about 1 GB of ratings."""
    byte_count = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    with (
        file.open(encoding="utf-8-sig") as stream,
        click.progressbar(length=byte_count, label=f"Loading {file.name}", file=sys.stderr) as progress_bar,
    ):
        while lines := stream.readlines(READ_SIZE):
            yield from lines
            progress_bar.update(sum(map(len, lines)))
        progress_bar.update(byte_count - progress_bar.pos)  # a BOM or CRLF has more bytes than decoded characters


def _parse_rows(
    file_name: str, lines: Iterator[str], separator: str | None, parsers: FieldParsers
) -> Iterator[dict[str, Any]]:
    """Yields the parsed fields of each non-blank line, in the order of `parsers`. Raises if there is no row."""
    records = _split_records(file_name, lines, separator)
    header = list(parsers) if separator else next(records, (1, []))[1]
    columns = [name.strip().lower().replace("_", "") for name in header]
    if missing_names := [name for name in parsers if name.lower() not in columns]:
        message = f"{file_name} has no column {missing_names[0]}: split at commas, its header is {header}"
        raise PgrecError(message, FORMAT_HINT)
    indexes = {name: columns.index(name.lower()) for name in parsers}
    row: dict[str, Any] = {}
    for line_number, fields in records:
        if len(fields) != len(columns):
            message = f"{file_name} line {line_number} has {len(fields)} fields, expected {len(columns)}"
            raise PgrecError(message, FORMAT_HINT)
        row = {}
        for name, index in indexes.items():
            try:
                row[name] = parsers[name](fields[index])
            except ValueError, OverflowError, OSError:
                message = f"{file_name} line {line_number}: invalid {name} {fields[index]!r}"
                raise PgrecError(message, FORMAT_HINT) from None
        yield row
    if not row:
        raise PgrecError(f"{file_name} has no rows", FORMAT_HINT)


def _split_records(file_name: str, lines: Iterator[str], separator: str | None) -> Iterator[tuple[int, list[str]]]:
    records = (line.strip("\n").split(separator) for line in lines) if separator else csv.reader(lines, strict=True)
    line_number = 0
    try:
        for line_number, fields in enumerate(records, 1):
            if "".join(fields).strip():
                yield line_number, fields
    except csv.Error as error:
        raise PgrecError(f"{file_name} line {line_number + 1} is not valid CSV: {error}", FORMAT_HINT) from None
    except (UnicodeError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise PgrecError(f"cannot read {file_name}: {error}", FORMAT_HINT) from None


def _parse_id(text: str) -> int:
    if abs(value := int(text)) > MAX_ID:
        raise ValueError(text)
    return value


def _parse_rating(text: str) -> float:
    if not math.isfinite(rating := float(text)):
        raise ValueError(text)
    return rating


def _parse_timestamp(text: str) -> datetime:
    return datetime.fromtimestamp(int(text), UTC)
