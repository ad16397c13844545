# conceptviews as services; see docs/guides/deploying.md.
#   sh deploy/secrets.sh > .env
#   docker compose up --build --scale extraction=4
name: conceptviews

x-redis-url: &redis-url redis://:${REDIS_PASSWORD:?see .env.example}@redis:6379/0

x-settings: &settings
  CONCEPTVIEWS_REDIS_URL: *redis-url
  CONCEPTVIEWS_S3_ENDPOINT: http://minio:9000
  CONCEPTVIEWS_S3_ACCESS_KEY: conceptviews
  CONCEPTVIEWS_S3_SECRET_KEY: ${MINIO_PASSWORD:?see .env.example}
  # Each container sees all of the machine's cores, and must not take them all.
  CONCEPTVIEWS_PROCESSES: "1"
  CONCEPTVIEWS_THREADS: ${THREADS:-2}

x-conceptviews: &conceptviews
  image: conceptviews:0.1.0
  pull_policy: never # The gateway builds it.
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # A worker hands its step back after 20 s.
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["caches:/home/conceptviews"]
  depends_on:
    redis: { condition: service_healthy }
    minio: { condition: service_healthy }

x-worker: &worker
  <<: *conceptviews
  environment:
    <<: *settings
    HF_TOKEN: ${HF_TOKEN:-} # For private and gated models of the Hugging Face Hub.
  healthcheck:
    test: [CMD, sh, -c, 'find "$$CONCEPTVIEWS_HEARTBEAT_FILE" -mmin -1 | grep -q .']
    interval: 15s
    start_period: 30s

services:
  gateway:
    <<: *conceptviews
    build: { context: ., dockerfile: deploy/Dockerfile }
    pull_policy: build
    command: conceptviews serve --host 0.0.0.0 --port 8000
    environment:
      <<: *settings
      CONCEPTVIEWS_API_TOKEN: ${API_TOKEN:?see .env.example}
    ports: ["127.0.0.1:${GATEWAY_PORT:-8000}:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      start_period: 30s

  coordinator:
    <<: *worker
    command: conceptviews worker coordinator
    environment: *settings
  extraction:
    <<: *worker
    command: conceptviews worker extraction
  scaling:
    <<: *worker
    command: conceptviews worker scaling
  comparison:
    <<: *worker
    command: conceptviews worker comparison
  lattice:
    <<: *worker
    command: conceptviews worker lattice
  auditing:
    <<: *worker
    command: conceptviews worker auditing
  explanation:
    <<: *worker
    command: conceptviews worker explanation
  training:
    <<: *worker
    command: conceptviews worker training
  documents:
    <<: *worker
    command: conceptviews worker documents
  reporting:
    <<: *worker
    command: conceptviews worker reporting

  flower:
    <<: *conceptviews
    command: celery flower --address=0.0.0.0 --port=5555
    environment:
      CELERY_BROKER_URL: *redis-url
      FLOWER_BASIC_AUTH: flower:${FLOWER_PASSWORD:?see .env.example}
      FLOWER_READ_ONLY: "true"
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]
      interval: 15s
      start_period: 30s

  redis:
    image: redis:8.8.0
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:?see .env.example}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see .env.example}
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, sh, -c, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 30s

  minio:
    # The maintained fork of MinIO, whose own images are no longer published.
    image: pgsty/silo:RELEASE.2026-11-12T00-00-00Z@sha256:c20d112390b9a9ce8c11b8af95ad35bcaa62f4759663c09c936cd8d2b511f329
    command: server /data
    environment:
      MINIO_ROOT_USER: conceptviews
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?see .env.example}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    restart: unless-stopped
    volumes: ["minio:/data"]
    ports: ["127.0.0.1:${MINIO_PORT:-9000}:9000"] # For putting data sets into the bucket.
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      timeout: 5s
      start_period: 30s

volumes:
  caches: # Downloaded models, compiled kernels and local copies of artifacts.
  redis:
  minio:
