"""A ClickHouse server, and real recordings moved to times that cross minutes and midnight."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import services
from harness.clickhouse import SERVER, ClickHouse


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ClickHouse]:
    if not Path(SERVER).exists():
        pytest.skip("needs Debian's clickhouse-server, which is built only for x86-64")
    server = ClickHouse(tmp_path_factory.mktemp("clickhouse"))
    with server.running:
        server.start()
        yield server


@pytest.fixture
def database(clickhouse: ClickHouse) -> str:
    return next(clickhouse.databases)


@pytest.fixture
def url(clickhouse: ClickHouse, database: str) -> str:
    return clickhouse.url(database)


@pytest.fixture(scope="session")
def redis_seconds(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """About three, of a Redis that now and then sleeps in a command."""
    folder = tmp_path_factory.mktemp("redis")
    with services.redis(folder) as redis:
        load = services.Load(1000, 2, rare=redis.causes["sleep"], rare_share=0.01)
        services.record(redis, load, folder / "workdir", "--ratio", "task-clock,cpu-clock")
    return folder / "workdir"
