#!/bin/sh
# Prints a .env file with new random secrets.
set -eu
for name in API_TOKEN REDIS_PASSWORD MINIO_PASSWORD FLOWER_PASSWORD; do
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done
