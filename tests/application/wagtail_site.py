"""A Wagtail site whose migrations the tests and the benchmark run: wagtail_site.py URL STEP..."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

APPS = [
    *(f"django.contrib.{name}" for name in ("contenttypes", "auth", "admin", "sessions", "sites", "postgres")),
    "taggit",
    "wagtail",
    *(f"wagtail.{name}" for name in ("admin", "users", "documents", "images", "embeds", "search", "snippets")),
    *(f"wagtail.contrib.{name}" for name in ("forms", "redirects", "search_promotions", "simple_translation")),
]


def load(module: str, name: str) -> Any:
    """Models can be imported only once Django is set up."""
    return getattr(import_module(module), name)


def set_up(url: str) -> None:
    parts = urlsplit(url)
    database = {"NAME": parts.path[1:], "USER": parts.username, "HOST": parts.hostname, "PORT": parts.port}
    load("django.conf", "settings").configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **database}},
        INSTALLED_APPS=APPS,
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        ROOT_URLCONF="wagtail.urls",
        SECRET_KEY="only for tests",
        STATIC_URL="/static/",
    )
    load("django", "setup")()


def migrate(*words: str) -> None:
    load("django.core.management", "call_command")("migrate", *words, verbosity=0, skip_checks=True)


def back() -> None:
    data_migration = load("django.db.migrations", "RunPython")
    revert = data_migration.database_backwards

    def revert_with_new_models(operation: Any, app: str, editor: Any, before: Any, after: Any) -> None:
        """Going back, Django hands a data migration models of different ages, on which some of Wagtail's fail."""
        vars(before).pop("apps", None)
        revert(operation, app, editor, before, after)

    data_migration.database_backwards = revert_with_new_models
    executor = load("django.db.migrations.executor", "MigrationExecutor")(load("django.db", "connection"))
    executor.migrate([(app, None) for app in sorted(executor.loader.migrated_apps)])


def edit() -> None:
    """An editor's day: pages with revisions, which also fill the search index and the log."""
    page_class = load("wagtail.models", "Page")
    editor = load("django.contrib.auth.models", "User").objects.create_user("editor")
    home = page_class.objects.get(depth=2)
    pages = [home.add_child(instance=page_class(title=f"Crème brûlée, part {part}", owner=editor)) for part in range(6)]
    for page in pages:
        page.title += " (revised)"
        page.save_revision(user=editor, log_action=True).publish()
    pages[0].move(pages[1], pos="last-child")
    page_class.objects.get(id=pages[2].id).delete()


def print_cpu() -> None:
    """The seconds that this session's server process has used, which must run on this host."""
    with load("django.db", "connection").cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        print(int(Path(f"/proc/{cursor.fetchone()[0]}/schedstat").read_text().split()[0]) / 1e9)


STEPS: dict[str, Callable[[], None]] = {"forward": migrate, "edit": edit, "back": back, "cpu": print_cpu}

if __name__ == "__main__":
    set_up(sys.argv[1])
    for step in sys.argv[2:]:
        STEPS[step]()
