# A throwaway server from Debian's package. The tests reach it through SPLITWOOD_POSTGRES.
as_owner() {
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}

start_postgres() {
  postgres_bin=$(dirname "$(compgen -G "/usr/lib/postgresql/*/bin/initdb" | tail -1)")
  postgres_data=$(as_owner env -u TMPDIR mktemp -d)
  local port
  port=$(python3 -c "import socket; s = socket.socket(); s.bind(('127.0.0.1', 0)); print(s.getsockname()[1])")
  as_owner "$postgres_bin/initdb" -D "$postgres_data" -U splitwood -A trust -E UTF8 --no-locale --no-sync >/dev/null
  as_owner "$postgres_bin/pg_ctl" -D "$postgres_data" -l "$postgres_data/log" --wait --silent start \
    -o "-c listen_addresses=127.0.0.1 -p $port -k $postgres_data -c fsync=off -c jit=off"
  export SPLITWOOD_POSTGRES="host=127.0.0.1 port=$port user=splitwood dbname=postgres"
}

stop_postgres() {
  as_owner "$postgres_bin/pg_ctl" -D "$postgres_data" --silent -m immediate stop
  rm -rf "$postgres_data"
}
