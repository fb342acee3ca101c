"""The public API equals its snapshot, and extends that of release 0.1.

After an intended change, run this file with PGREC_UPDATE_SNAPSHOT=1.
"""

import os
from pathlib import Path

from deploy.commands import run_query
from upgrade.release_0_1 import install_release_0_1

SNAPSHOT = Path(__file__).parent / "public_api.txt"
MODEL = """
    CREATE TABLE products (sku text PRIMARY KEY);
    CREATE TABLE purchases (shop_id int, user_id int, sku text);
    SELECT pgrec.attach('purchases', 'user_id', 'sku', item_table => 'products', schema => 'model');
"""
TENANT_MODEL = """
    SELECT pgrec.attach('purchases', 'user_id', 'sku', tenant_column => 'shop_id', schema => 'tenant_model');
"""
# Public objects are those with a comment.
API_QUERY = r"""
    SELECT format('%s.%s arguments', nspname, proname),
           regexp_split_to_array(nullif(pg_get_function_arguments(p.oid), ''), ', ')
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname IN ('pgrec', 'model', 'tenant_model') AND obj_description(p.oid, 'pg_proc') IS NOT NULL
    UNION ALL
    SELECT format('%s.%s result', nspname, proname),
           string_to_array(regexp_replace(pg_get_function_result(p.oid), '^TABLE\((.*)\)$', '\1'), ', ')
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname IN ('pgrec', 'model', 'tenant_model') AND obj_description(p.oid, 'pg_proc') IS NOT NULL
    UNION ALL
    SELECT format('%s.%s columns', nspname, relname),
           ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = c.oid ORDER BY attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname IN ('pgrec', 'model', 'tenant_model') AND relkind = 'v'
      AND obj_description(c.oid, 'pg_class') IS NOT NULL
"""


def read_api(url):
    return {name: elements or [] for name, elements in sorted(run_query(url, API_QUERY))}


def test_api_equals_snapshot(db_url):
    run_query(db_url, MODEL + TENANT_MODEL)
    text = "".join(f"{name}\n" + "".join(f"  {part}\n" for part in parts) for name, parts in read_api(db_url).items())
    if os.environ.get("PGREC_UPDATE_SNAPSHOT"):
        SNAPSHOT.write_text(text)
    assert text == SNAPSHOT.read_text()


def test_api_of_release_0_1_only_gains_arguments_and_columns_at_the_end(db_url, empty_db_url):
    install_release_0_1(empty_db_url)
    for url in (db_url, empty_db_url):
        run_query(url, MODEL)
    current_api = read_api(db_url)
    for name, old_elements in read_api(empty_db_url).items():
        # Applications' views depend on a model's objects, so those cannot even gain anything.
        length = len(old_elements) if name.startswith("pgrec.") else None
        assert current_api[name][:length] == old_elements, name
