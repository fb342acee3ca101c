"""Installs pgrec and attaches the model. Generate the two scripts once, and commit them beside this file:

pgrec sql > movies/migrations/pgrec_install.sql
pgrec sql --uninstall > movies/migrations/pgrec_uninstall.sql
"""

from pathlib import Path

from django.db import migrations

ATTACH_MODEL = """
SELECT pgrec.attach('ratings', user_column => 'user_id', item_column => 'movie_id', rating_column => 'rating',
                    time_column => 'rated_at', item_table => 'movies')
"""


def read_script(file_name: str) -> str:
    return Path(__file__).with_name(file_name).read_text(encoding="utf-8")


class Migration(migrations.Migration):
    dependencies = [("movies", "0001_initial")]

    operations = [
        migrations.RunSQL(read_script("pgrec_install.sql"), reverse_sql=read_script("pgrec_uninstall.sql")),
        migrations.RunSQL(ATTACH_MODEL, reverse_sql="SELECT pgrec.detach()"),
    ]
