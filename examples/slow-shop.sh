#!/usr/bin/env bash
# The service of docs/guide.md: a private PostgreSQL with a slow checkout, recorded before and after
# its fix. Leaves before.data and after.data in the current folder. Run it with sudo.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
latmap=${LATMAP:-$root/build/latmap}
seconds=${1:-10}

programs=$(find /usr/lib/postgresql -name pg_ctl -printf '%h\n' 2>/dev/null | sort -V | tail -n 1)
if [[ -z $programs || $EUID != 0 ]]; then
    echo "This needs root and PostgreSQL: sudo apt install postgresql; sudo $0" >&2
    exit 1
fi

home=$(mktemp -d /var/tmp/slow-shop.XXXXXX)
chown postgres "$home"
export PGHOST=$home PGUSER=postgres

as_postgres() {
    (cd "$home" && setpriv --reuid postgres --regid postgres --clear-groups "$programs/$1" "${@:2}")
}

stop() {
    as_postgres pg_ctl --silent -D db stop || true
    rm -rf "$home"
}

trap stop EXIT
as_postgres initdb --no-sync --auth=trust -D db >/dev/null
as_postgres pg_ctl --silent -D db -l log -o "-c listen_addresses= -k $home" start

"$programs/psql" --quiet <<'SQL'
CREATE TABLE invoice_numbers AS SELECT 0 AS last;
CREATE TABLE orders AS SELECT n AS id, n % 5000 AS customer FROM generate_series(1, 100000) n;
VACUUM ANALYZE;
SQL
cat >"$home/checkout.sql" <<'SQL'
\set customer random(0, 4999)
BEGIN;
UPDATE invoice_numbers SET last = last + 1;
SELECT count(*) FROM orders WHERE customer = :customer;
COMMIT;
SQL

record() {
    "$latmap" record -o "$1" -p "$(head -n 1 "$home/db/postmaster.pid")" -- \
        "$programs/pgbench" --no-vacuum --client 8 --time "$seconds" --file "$home/checkout.sql" |
        grep -E 'actually processed|latency average'
}

record before.data
"$programs/psql" --quiet --command 'CREATE INDEX ON orders (customer)'
record after.data
