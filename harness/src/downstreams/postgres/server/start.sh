#!/bin/sh
# Starts PostgreSQL with the server.conf of the current folder, whose first line is `# PASSWORD`.
set -eu
export LC_ALL=C TZ=UTC
if [ ! -e password ]; then
  # Thousands of rounds of hashing would be most of the cost of a login.
  if initdb --help | grep -q -e --set; then hash='--auth=password --set=scram_iterations=1'; else hash=--auth=md5; fi
  sed -n '1s/^# //p' server.conf >password
  # shellcheck disable=SC2086 # It holds several options.
  initdb --pgdata=data --username=postgres --pwfile=password $hash --encoding=UTF8 --locale=C --no-sync --no-clean >/dev/null
  echo 'host all all all password' >data/pg_hba.conf
  echo "include '../server.conf'" >>data/postgresql.conf
fi
exec postgres -D data
