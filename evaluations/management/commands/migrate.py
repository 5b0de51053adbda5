from typing import Any

from django.core.management.commands import migrate
from django.db import connections

# Any number will do, if every release uses the same.
LOCK = int.from_bytes(b"jointdas")


class Command(migrate.Command):
    """Containers share a PostgreSQL database and no file lock, so they take turns by a lock of the database's."""

    def handle(self, *args: Any, **options: Any) -> None:
        connection = connections[options["database"]]
        if connection.vendor != "postgresql":
            super().handle(*args, **options)
            return
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [LOCK])
            try:
                super().handle(*args, **options)
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [LOCK])
