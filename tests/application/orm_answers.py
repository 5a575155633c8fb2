"""Prints what an ORM answers about the table `sale`, a line for each question: orm_answers.py django|sqlalchemy URL"""

import operator
import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

Answers = Iterator[tuple[str, Any]]

# Each is the value of some row, so that equality has something to find. Times come with and without a fraction.
PROBES: dict[str, list[Any]] = {
    "price": [Decimal("100"), Decimal("9.99"), Decimal("-0.10")],
    "weight": [Decimal("1.25"), Decimal("10")],
    "paid": [True],
    "day": [date(2031, 1, 5)],
    "opens": [time(9, 0, 2), time(9, 0, 2, 500000)],
    "booked": [datetime(2031, 1, 1, 0, 0, 2), datetime(2031, 1, 1, 0, 0, 2, 250000)],
    "sold_at": [datetime(2031, 1, 2, tzinfo=UTC), datetime(2031, 1, 2, 6, 0, 0, 250000, tzinfo=UTC)],
    "token": [UUID("c4ca4238-a0b9-2382-0dcc-509a6f75849b")],
}
COMPARISONS = {"exact": operator.eq, "lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
DECIMALS = ["price", "weight"]


def django_answers(url: str) -> Answers:
    parts = urlsplit(url)
    server = {"NAME": parts.path[1:], "USER": parts.username, "HOST": parts.hostname, "PORT": parts.port}
    engine, place = ("sqlite3", {"NAME": parts.path}) if parts.scheme == "sqlite" else ("postgresql", server)
    databases = {"default": {"ENGINE": f"django.db.backends.{engine}", **place}}
    import_module("django.conf").settings.configure(DATABASES=databases, TIME_ZONE="Asia/Kolkata")
    import_module("django").setup()
    models = import_module("django.db.models")
    fields = {
        "price": models.DecimalField(max_digits=10, decimal_places=2),
        "weight": models.DecimalField(max_digits=12, decimal_places=3),
        "paid": models.BooleanField(),
        "day": models.DateField(),
        "opens": models.TimeField(),
        "sold_at": models.DateTimeField(),
        "token": models.UUIDField(),
        "doc": models.JSONField(),
    }
    meta = type("Meta", (), {"app_label": "shop", "db_table": "sale"})
    sale: Any = type("Sale", (models.Model,), {"__module__": __name__, "Meta": meta, **fields})
    ids = sale.objects.order_by("id").values_list("id", flat=True)

    yield "rows", list(sale.objects.order_by("id").values_list())
    # With USE_TZ, Django has no field for a timestamp without a time zone.
    for name in sorted(PROBES.keys() & fields.keys()):
        yield f"order by {name}", list(ids.order_by(name, "id"))
        for probe in PROBES[name]:
            assert ids.filter(**{name: probe}).exists() or engine == "sqlite3", (name, probe)
            for lookup in COMPARISONS:
                yield f"{name} {lookup} {probe}", list(ids.filter(**{f"{name}__{lookup}": probe}))
    for name in DECIMALS:
        totals = {"sum": models.Sum(name), "min": models.Min(name), "max": models.Max(name)}
        yield f"totals of {name}", list(sale.objects.aggregate(**totals).values())
        yield f"{name} by paid", list(sale.objects.values_list("paid").annotate(models.Sum(name)).order_by("paid"))
    yield "sum of a product", sale.objects.aggregate(total=models.Sum(models.F("price") * models.F("id")))["total"]
    yield "latest sale", sale.objects.aggregate(last=models.Max("sold_at"))["last"]
    yield "sold on a local day", list(ids.filter(sold_at__date=date(2031, 1, 3)))
    yield "in February", list(ids.filter(day__month=2))
    yield "in a document", list(ids.filter(doc__size__gt=5))


def sqlalchemy_answers(url: str) -> Answers:
    """The table's types are reflected, so the declarations count too."""
    sa = import_module("sqlalchemy")
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:").replace("sqlite:", "sqlite:///"))
    # SQLite's declarations cannot tell these two from text.
    stated = [sa.Column("token", sa.Uuid), sa.Column("doc", sa.JSON)]
    sale = sa.Table("sale", sa.MetaData(), *stated, autoload_with=engine)
    ids = sa.select(sale.c.id)
    with engine.connect() as connection:

        def rows(query: Any) -> list[tuple[Any, ...]]:
            return [tuple(row) for row in connection.execute(query)]

        yield "rows", rows(sa.select(*(sale.c[name] for name in [*PROBES, "doc", "tags"])).order_by(sale.c.id))
        for name, probes in PROBES.items():
            column = sale.c[name]
            yield f"order by {name}", rows(ids.order_by(column, sale.c.id))
            for probe in probes:
                bound = sa.literal(probe, column.type)
                assert rows(ids.where(column == bound)) or engine.name == "sqlite", (name, probe)
                for lookup, compare in COMPARISONS.items():
                    yield f"{name} {lookup} {probe}", rows(ids.where(compare(column, bound)).order_by(sale.c.id))
        for name in DECIMALS:
            column = sale.c[name]
            yield f"totals of {name}", rows(sa.select(sa.func.sum(column), sa.func.min(column), sa.func.max(column)))
            by_paid = sa.select(sale.c.paid, sa.func.sum(column)).group_by(sale.c.paid).order_by(sale.c.paid)
            yield f"{name} by paid", rows(by_paid)
        yield "latest sale", rows(sa.select(sa.func.max(sale.c.sold_at)))
        yield "in February", rows(ids.where(sa.extract("month", sale.c.day) == 2).order_by(sale.c.id))
        yield "in a document", rows(ids.where(sale.c.doc["size"].as_integer() > 5).order_by(sale.c.id))


def spell(value: Any) -> str:
    """Decimals count by their value, and moments in UTC, which SQLAlchemy gives without a zone on SQLite."""
    if isinstance(value, list | tuple):
        return "(" + " ".join(spell(item) for item in value) + ")"
    if isinstance(value, datetime) and value.tzinfo is not None:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return repr(value.normalize() if isinstance(value, Decimal) else value)


if __name__ == "__main__":
    for question, answer in {"django": django_answers, "sqlalchemy": sqlalchemy_answers}[sys.argv[1]](sys.argv[2]):
        print(f"{question}: {spell(answer)}")
