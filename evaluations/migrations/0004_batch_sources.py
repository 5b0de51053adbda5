from typing import Any

from django.db import migrations


def copy_sources(apps: Any, schema_editor: Any) -> None:
    """An earlier batch said where it came from only in its labels, which all have the same source."""
    for batch in apps.get_model("evaluations", "ImportBatch").objects.all():
        batch.source = batch.labels.values_list("source", flat=True).first() or batch.source
        batch.save(update_fields=["source"])


class Migration(migrations.Migration):
    dependencies = [("evaluations", "0003_rating")]

    operations = [migrations.RunPython(copy_sources, migrations.RunPython.noop)]
