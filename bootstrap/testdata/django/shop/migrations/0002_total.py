from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_carts")]
    operations = [migrations.AddField("Cart", "total", models.IntegerField(null=True))]
