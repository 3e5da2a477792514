#!/bin/sh
# Writes random secrets for compose.yaml to .env beside it. It never replaces that file.
set -eu
file=$(dirname "$0")/.env
if [ -e "$file" ]; then
  echo "$file exists already, and the database may depend on it." >&2
  exit 1
fi
umask 077
for name in POSTGRES_PASSWORD REDIS_PASSWORD GRAFANA_PASSWORD \
  TOOLMEND_AUDIT_KEY TOOLMEND_ADMIN_TOKEN TOOLMEND_INSTRUCTION_KEYS; do
  echo "$name=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')"
done >"$file"
echo "Wrote $file"
