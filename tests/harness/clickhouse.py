"""Debian's ClickHouse, on loopback."""

import contextlib
import itertools
import shutil
import urllib.error
import urllib.request
from pathlib import Path

from harness.processes import Process, run, started, wait_until
from harness.servers import LOOPBACK, free_port

PASSWORD = "s3cret pa$$:w/rd@"
SERVER = shutil.which("clickhouse-server") or "/usr/sbin/clickhouse-server"

USERS = """<yandex>
    <profiles>
        <default>
            <distributed_product_mode>local</distributed_product_mode>
            <insert_distributed_sync>1</insert_distributed_sync>
        </default>
        <reading><readonly>1</readonly></reading>
    </profiles>
    <quotas><default/></quotas>
    <users>{users}</users>
</yandex>"""
USER = """<{name}>
    <password>{password}</password><profile>{profile}</profile><quota>default</quota>
    <networks><ip>127.0.0.1</ip></networks>
</{name}>"""


def make_certificate(folder: Path) -> Path:
    """For the loopback address, and signed by itself."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    names = ["-addext", f"subjectAltName=IP:{LOOPBACK}"]
    run([*command, *names, "-keyout", "key.pem", "-out", "certificate.pem"], cwd=folder)
    return folder / "certificate.pem"


class ClickHouse:
    """It has the users default, ops with PASSWORD, and reader."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.port, self.tls_port, self.native_port = free_port(), free_port(), free_port()
        self.certificate = make_certificate(folder)
        self.running = contextlib.ExitStack()
        self.process: Process | None = None
        self.databases = (f"fleet{number}" for number in itertools.count())
        users = [
            ("default", "", "default"),
            ("ops", PASSWORD, "default"),
            ("reader", "", "reading"),
        ]
        listed = "".join(USER.format(name=n, password=p, profile=r) for n, p, r in users)
        (folder / "users.xml").write_text(USERS.format(users=listed))

    def start(self, more: str = "") -> None:
        (self.folder / "config.xml").write_text(f"""<yandex>
            <logger><level>warning</level><console>1</console></logger>
            <listen_host>{LOOPBACK}</listen_host>
            <http_port>{self.port}</http_port>
            <https_port>{self.tls_port}</https_port>
            <tcp_port>{self.native_port}</tcp_port>
            <openSSL><server>
                <certificateFile>{self.certificate}</certificateFile>
                <privateKeyFile>{self.folder}/key.pem</privateKeyFile>
                <verificationMode>none</verificationMode>
            </server></openSSL>
            <path>{self.folder}/data/</path>
            <mark_cache_size>268435456</mark_cache_size>
            <users_config>users.xml</users_config>
            {more}
        </yandex>""")
        log = self.running.enter_context((self.folder / "server.log").open("a"))
        command = [SERVER, f"--config-file={self.folder}/config.xml"]
        process = self.running.enter_context(started(command, stdout=log, stderr=log))
        self.process = process
        wait_until(lambda: process.poll() is not None or self.answers(), "ClickHouse")
        assert process.poll() is None, (self.folder / "server.log").read_text()

    def kill(self) -> None:
        self.running.close()

    def answers(self) -> bool:
        try:
            return self.query("SELECT 1") == "1"
        except OSError:
            return False

    def query(self, sql: str) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{LOOPBACK}:{self.port}/", sql.encode()) as answer:
                return str(answer.read().decode().strip())
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode()) from error

    def url(self, database: str, user: str = "", port: int = 0) -> str:
        return f"clickhouse://{user}{'@' * bool(user)}{LOOPBACK}:{port or self.port}/{database}"
