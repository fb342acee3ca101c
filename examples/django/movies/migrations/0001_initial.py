import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Movie",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("title", models.TextField()),
            ],
            options={
                "db_table": "movies",
            },
        ),
        migrations.CreateModel(
            name="Rating",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.BigIntegerField(db_index=True)),
                ("rating", models.IntegerField()),
                ("rated_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("movie", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="movies.movie")),
            ],
            options={
                "db_table": "ratings",
            },
        ),
    ]
