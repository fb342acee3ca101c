"""The reader of MovieLens downloads."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pgrec_sql.demo import movielens
from pgrec_sql.errors import PgrecError

RATED_AT = datetime(2001, 9, 9, 1, 46, 40, tzinfo=UTC)
HEADER = "userId,movieId,rating,timestamp\n"
TITLE = 'Été, "Le" (1999)'
COMEDY_AND_DRAMA_FLAGS = "0|0|0|0|0|1|0|0|1|0|0|0|0|0|0|0|0|0|0"
LAYOUTS = {
    "100K": {
        "u.data": b"7\t1\t4\t1000000000\n",
        "u.item": f"1|{TITLE}|01-Jan-1999||url|{COMEDY_AND_DRAMA_FLAGS}\n".encode("latin-1"),
    },
    "1M": {"ratings.dat": b"7::1::4::1000000000\n", "movies.dat": f"1::{TITLE}::Comedy|Drama\n".encode("latin-1")},
    "latest": {
        "ratings.csv": f"\ufeff{HEADER}7,1,4.0,1000000000\r\n\r\n".encode(),
        "movies.csv": 'movieId,title,genres\r\n1,"Été, ""Le"" (1999)",Comedy|Drama\r\n'.encode(),
    },
}


def write_files(directory, contents):
    directory.mkdir(exist_ok=True)
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    return directory


def read_movies(directory, contents):
    return list(movielens.read_dataset(write_files(directory, contents)).movies)


@pytest.mark.parametrize("packaging", ["directory", "parent", "zip", "flat zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_titles_genres_and_times(tmp_path, layout, packaging):
    path = write_files(tmp_path / "ml", LAYOUTS[layout])
    if packaging == "parent":
        path = tmp_path
    elif packaging != "directory":
        archive_root = (tmp_path, "ml") if packaging == "zip" else (path,)
        path = Path(shutil.make_archive(tmp_path / "download", "zip", *archive_root))
    dataset = movielens.read_dataset(path)
    assert list(dataset.movies) == [(1, TITLE, ["Comedy", "Drama"])]
    assert list(dataset.ratings) == [(7, 1, 4, RATED_AT)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_titles_are_decoded_in_each_encoding(tmp_path, encoding):
    contents = LAYOUTS["1M"] | {"movies.dat": "1::Café (2010)::Drama\n2::8½ (1963)::\n".encode(encoding)}
    assert read_movies(tmp_path, contents) == [(1, "Café (2010)", ["Drama"]), (2, "8½ (1963)", [])]


def test_file_names_are_case_insensitive(tmp_path):
    contents = {"Ratings.csv": LAYOUTS["latest"]["ratings.csv"], "movies.CSV": LAYOUTS["latest"]["movies.csv"]}
    assert read_movies(tmp_path, contents) == [(1, TITLE, ["Comedy", "Drama"])]


def test_no_genres_marker_is_not_a_genre(tmp_path):
    contents = LAYOUTS["latest"] | {"movies.csv": b"movieId,title,genres\n1,Untitled,(no genres listed)\n"}
    assert read_movies(tmp_path, contents) == [(1, "Untitled", [])]


def test_csv_columns_are_matched_by_name(tmp_path):
    write_files(tmp_path, {"ratings.csv": b"movie_id,Rating,note,userId,timestamp\n1,3.5,,7,1000000000"})
    assert list(movielens.read_dataset(tmp_path).ratings) == [(7, 1, 3.5, RATED_AT)]


@pytest.mark.parametrize(
    ("contents", "expected_message"),
    [
        ({"notes.txt": ""}, "none of u.data, ratings.dat, ratings.csv"),
        ({"u.data": "", "ratings.csv": ""}, "several ratings files"),
        ({"u.data": "\n"}, "u.data has no rows"),
        ({"ratings.dat": "1::2::3::4\n1::2\n"}, "line 2 has 2 fields"),
        ({"ratings.csv": "1,2,3,4\n"}, "no column userId"),
        ({"ratings.csv": HEADER + "1,2,3,5,4\n"}, "line 2 has 5 fields"),
        ({"ratings.csv": HEADER + "1,2,NaN,4\n"}, "line 2: invalid rating 'NaN'"),
        ({"ratings.csv": HEADER + "1,99999999999,3,4\n"}, "invalid movieId '99999999999'"),
        ({"ratings.csv": HEADER + "1,2,3,2001-09-09\n"}, "invalid timestamp '2001-09-09'"),
        ({"ratings.csv": HEADER + '1,2,"3,4\n'}, "line 2 is not valid CSV"),
        ({"ratings.csv": "é"}, "cannot read ratings.csv"),
        ({"ratings.dat": "", "movies.dat": "\x81\x8d\x90"}, "cannot read movies.dat"),
    ],
)
def test_invalid_input_error_names_the_cause(tmp_path, contents, expected_message):
    write_files(tmp_path, {name: text.encode("latin-1") for name, text in contents.items()})
    with pytest.raises(PgrecError, match=expected_message):
        dataset = movielens.read_dataset(tmp_path)
        list(dataset.movies), list(dataset.ratings)
