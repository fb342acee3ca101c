import os

from psycopg.conninfo import conninfo_to_dict

connection_options = conninfo_to_dict(os.environ["DATABASE_URL"])

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": connection_options.pop("dbname"),
        "OPTIONS": connection_options,
    }
}
INSTALLED_APPS = ["movies"]
