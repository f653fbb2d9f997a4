from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [migrations.CreateModel("Cart", [("id", models.AutoField(primary_key=True))], {"db_table": "carts"})]
