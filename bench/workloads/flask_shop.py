"""A small Flask application: routing, a template, JSON, a database and a pause."""

import importlib
import re
import sqlite3
import time

# So that the type checker says the same with and without Flask.
flask = importlib.import_module("flask")

application = flask.Flask(__name__)
PAGE = application.jinja_env.from_string(
    "<ul>{% for name, price in items %}<li>{{ name|title }}: {{ price|round(1) }}{% endfor %}</ul>"
)


def stock() -> list[tuple[str, float]]:
    with sqlite3.connect(":memory:") as database:
        database.execute("create table items (name, price)")
        rows = [(f"item <{n}>", n / 7) for n in range(60)]
        database.executemany("insert into items values (?, ?)", rows)
        return database.execute("select * from items order by price desc").fetchall()


def index() -> object:
    page = PAGE.render(items=stock())
    time.sleep(0.001)
    return flask.jsonify(page=page, words=len(re.findall(r"\w+", page)))


application.add_url_rule("/", view_func=index)
