"""Like lists, live lists and the whole matrix equal the oracle on real data, before and after writes."""

import random

import pytest
from harness import assert_same, copy_rows, create_model, sample_evenly, write_to_backlog

from bench.datasets import DATASETS, MissingDataError


@pytest.mark.parametrize("name", ["ml-100k", "ml-latest-small", "movietweetings-100k", "online-retail"])
def test_public_dataset_equals_the_oracle(db, name):
    dataset = DATASETS[name]
    try:
        rows = dataset.read_rows()
    except MissingDataError as error:
        pytest.skip(str(error))
    held_back = set(random.Random(0).sample(range(len(rows)), 100))
    model = create_model(
        db,
        [row for index, row in enumerate(rows) if index not in held_back],
        {"item": dataset.item_type},
        rating_column="rating" if dataset.has_ratings else None,
    )
    model.rebuild_matrix(0.01, 10)
    assert model.get_matrix() == model.assert_exact(max_count=30).items.compute_matrix(0.01, 10)

    copy_rows(db, [rows[index] for index in held_back])
    write_to_backlog(
        db,
        [
            ("DELETE FROM ratings WHERE id %% 5003 = 0 OR user_id = %s", [rows[0].user]),
            ("UPDATE ratings SET rating = 1, item_id = %s WHERE id %% 7001 = 0", [rows[0].item]),
        ],
    )
    oracle = model.assert_exact(max_count=30)
    model.refresh()
    assert model.get_matrix() == oracle.items.compute_matrix(0.01, 10)
    for metric in ["rp3beta", "cosine", "pearson"] if dataset.has_ratings else ["rp3beta"]:
        for item in sample_evenly(oracle.item_likes(), 4):
            assert_same(model.recommend_live(item, metric=metric), oracle.recommend_live(item, metric=metric), item)
