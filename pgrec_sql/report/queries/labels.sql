SELECT given.key, item.{label_column}::text AS label
FROM unnest({item_keys}::text[]) given(key) JOIN {item_table} item ON item.{id_column} = given.key::{id_type}
WHERE {tenant_condition}
