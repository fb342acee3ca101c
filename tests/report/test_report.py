"""`pgrec report`, with its page loaded in a real browser."""

import random
import re
import shutil
from collections import Counter

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright
from psycopg.conninfo import make_conninfo

from pgrec_sql.cli import main

BROWSER_ARGUMENTS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
USER_PREFIX = "private-user-"
MARKUP_LABEL = '<img src="missing.png" onerror="document.title = 1"> & </style><b>' + "W" * 80
ITEM_COUNT = 30
SECTIONS = ["health", "quality", "weights", "long-tail", "sample-lists"]


@pytest.fixture(scope="module")
def browser():
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=BROWSER_ARGUMENTS)


@pytest.fixture
def run_report(db_url):
    def run(*options, url=db_url, exit_code=0):
        result = CliRunner().invoke(main, ["report", "--url", url, *options], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.stderr if exit_code else result.stdout

    return run


@pytest.fixture
def open_report(browser, run_report, tmp_path):
    """Returns the loaded page. Fails the test if the page requests anything, or logs an error."""
    with browser.new_context() as context:
        requested_urls, console_messages, path = [], [], tmp_path / "report.html"
        context.on("request", lambda request: requested_urls.append(request.url))
        context.on("console", lambda message: console_messages.append(message.text))

        def open_page(*options, **arguments):
            path.write_text(run_report(*options, **arguments), encoding="utf-8")
            page = context.new_page()
            page.goto(path.as_uri())
            return page

        yield open_page
    assert set(requested_urls) == {path.as_uri()}
    assert console_messages == []


def create_shop(db, shops=("north",), user_count=60, **settings):
    """Creates and attaches purchases whose item popularity is skewed. Each shop has its own labels for the same ids."""
    db.execute("""
        CREATE TABLE products (shop text, id int, "Display Name" text, PRIMARY KEY (shop, id));
        CREATE TABLE purchases (shop text, customer text, id int, bought_at timestamptz)""")
    if len(shops) == 1:
        db.execute("ALTER TABLE products DROP CONSTRAINT products_pkey, ADD PRIMARY KEY (id)")
    generator, item_ids = random.Random(0), range(1, ITEM_COUNT + 1)
    for shop in shops:
        db.execute(
            "INSERT INTO products SELECT %s, id, %s || ' product ' || id FROM generate_series(1, %s::int) id",
            [shop, shop, ITEM_COUNT],
        )
        db.cursor().executemany(
            "INSERT INTO purchases VALUES (%s, %s, %s, date '2025-01-01' + %s::int)",
            [
                (shop, f"{USER_PREFIX}{user}", item_id, generator.randrange(60))
                for user in range(user_count)
                for item_id in generator.choices(item_ids, [1 / item_id for item_id in item_ids], k=8)
            ],
        )
    settings = {"time_column": "bought_at", "item_table": "products"} | settings
    named_arguments = ", ".join(f"{name} => %({name})s" for name in settings)
    db.execute(f"SELECT pgrec.attach('purchases', 'customer', 'id', {named_arguments})", settings)
    db.execute("SELECT rebuild_matrix()")


def list_sections(page):
    return [section.get_attribute("id") for section in page.locator("section").all()]


def read_table_rows(page, section):
    return [text.split() for text in page.locator(f"#{section} tbody tr:has(.bar)").all_inner_texts()]


def read_sample_list(page, kind):
    return page.locator(f"article.{kind}").first.locator("li span").all_inner_texts()


def test_page_shows_what_the_sql_interface_returns(db, open_report):
    create_shop(db)
    weights = {(signal, seen): weight for signal, seen, weight in db.execute("SELECT * FROM train_ranker()")}
    page = open_report("--label-column", "Display Name")
    assert list_sections(page) == SECTIONS

    ndcg_values = [f"{ndcg:.3f}" for (ndcg,) in db.execute("SELECT ndcg FROM pgrec.evaluate()")]
    assert [row[-1] for row in read_table_rows(page, "quality")[:3]] == ndcg_values
    assert {signal: values for signal, *values in read_table_rows(page, "weights")} == {
        signal: [f"{weights.get((signal, seen), 0):.2f}" for seen in (False, True)]
        for (signal, _), weight in weights.items()
        if weight
    }
    for kind, call in (("trending", "recommend_trending(5)"), ("similar", "recommend(1, 5)")):
        expected_labels = [f"north product {item_id}" for item_id, _ in db.execute(f"SELECT * FROM {call}")]
        assert read_sample_list(page, kind) == expected_labels


def test_long_tail_figures_equal_a_direct_computation(db, open_report):
    create_shop(db)
    pairs = db.execute("SELECT DISTINCT customer, id FROM purchases").fetchall()
    like_counts = Counter(item_id for _, item_id in pairs)
    head = dict(like_counts.most_common(ITEM_COUNT // 10))
    recommended_ids = [
        item_id
        for user in {user for user, _ in pairs}
        for (item_id,) in db.execute("SELECT item_id FROM recommend_for_user(%s)", [user])
    ]
    expected_shares = [
        sum(head.values()) / len(pairs),
        sum(item_id in head for item_id in recommended_ids) / len(recommended_ids),
        len(set(recommended_ids)) / len(like_counts),
    ]
    page = open_report("--skip-quality")
    assert page.locator("#long-tail b").all_inner_texts() == [f"{share:.1%}" for share in expected_shares]
    heights = [bar.bounding_box()["height"] for bar in page.locator("#long-tail svg").first.locator("rect").all()]
    assert len(heights) == len(like_counts)
    assert heights == sorted(heights, reverse=True) and heights[0] > heights[-1] > 0


def test_markup_in_labels_is_shown_as_text_and_fits_every_width(db, open_report):
    create_shop(db)
    db.execute('UPDATE products SET "Display Name" = %s', [MARKUP_LABEL])
    page = open_report("--label-column", "Display Name")
    assert read_sample_list(page, "personal") == [MARKUP_LABEL] * 5
    assert page.locator("img, script").count() == 0
    for width in (320, 768, 1440):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_page_contains_no_user_id(db, run_report):
    create_shop(db, row_filter=f"customer <> '{USER_PREFIX}0'")
    html = run_report()
    assert "For a sampled user" in html
    assert USER_PREFIX not in html


def test_tenant_page_contains_nothing_of_other_tenants(db, run_report):
    create_shop(db, shops=("north", "south"), tenant_column="shop")
    options = ("--tenant", "south", "--label-column", "Display Name")
    html = run_report(*options)
    assert "south product" in html
    assert "north" not in html
    db.execute("DELETE FROM purchases WHERE shop = 'north' AND id > 1")
    db.execute("SELECT refresh_matrix()")
    time_pattern = re.compile(r"\d\d\d\d-\d\d-\d\d \d\d:\d\d")
    assert time_pattern.sub("", run_report(*options)) == time_pattern.sub("", html)
    assert "Pass --tenant" in run_report(exit_code=1)
    assert "Sample lists" not in run_report("--tenant", "unknown")


def test_unhealthy_model_gets_only_its_advice(db, open_report):
    create_shop(db)
    db.execute("ALTER TABLE purchases RENAME customer TO buyer")
    page = open_report()
    assert list_sections(page) == ["health"]
    assert page.locator("h2").inner_text() == "The model is unhealthy"
    assert [(page.locator(".advice").inner_text(),)] == db.execute("SELECT advice FROM pgrec.status").fetchall()


def test_empty_model_gets_only_its_health(db, open_report):
    create_shop(db, user_count=0)
    assert list_sections(open_report()) == ["health"]


def test_model_too_small_to_evaluate_gets_the_other_sections(db, open_report):
    create_shop(db, user_count=0)
    db.execute("INSERT INTO purchases VALUES ('north', 'only user', 1, now())")
    page = open_report()
    assert list_sections(page) == SECTIONS
    assert "Not measured" in page.locator("#quality").inner_text()


def test_read_only_connection_omits_only_quality(db, db_url, run_report):
    create_shop(db)
    html = run_report(url=make_conninfo(db_url, options="-c default_transaction_read_only=on"))
    assert "this one is read-only" in html
    assert "Sample lists" in html


def test_error_tells_a_monitoring_role_to_connect_as_the_owner(db, new_role, run_report):
    create_shop(db, user_count=3)
    monitor = new_role().info
    db.execute("SELECT pgrec.grant_access(%s, monitor => true)", [monitor.user])
    assert "Connect as pgrec's owner" in run_report(url=monitor.dsn, exit_code=1)


@pytest.mark.parametrize("key_expression", ["md5(n::text)::uuid", "'it''s {100%} ' || n", "n::numeric(10)"])
def test_labels_match_each_key_type_in_a_schema_that_needs_quoting(db, run_report, key_expression):
    db.execute(f"""
        CREATE TABLE items AS SELECT {key_expression} AS id, 'label ' || n AS label FROM generate_series(1, 3) n;
        ALTER TABLE items ADD PRIMARY KEY (id);
        CREATE TABLE clicks AS SELECT users.id AS user_id, items.id FROM items users, items WHERE users.id >= items.id;
        SELECT pgrec.attach('clicks', 'user_id', 'id', item_table => 'items', schema => 'My {{%s}} Shop')""")
    html = run_report("--schema", "My {%s} Shop", "--label-column", "label")
    assert set(re.findall("<li><span>(.*?)</span>", html)) == {"label 1", "label 2", "label 3"}


@pytest.mark.parametrize(
    ("settings", "options", "expected_message"),
    [
        ({}, ["--schema", "missing"], 'no model in schema "missing"'),
        ({}, ["--tenant", "north"], "no tenant column"),
        ({}, ["--label-column", "title"], 'column "title" does not exist'),
        ({"item_table": None}, ["--label-column", "title"], "needs an item table"),
    ],
)
def test_invalid_option_error_names_the_cause(db, run_report, settings, options, expected_message):
    create_shop(db, user_count=3, **settings)
    assert expected_message in run_report(*options, exit_code=1)
