name: riskmin

x-build: &build
  context: .
  args:
    DEEP: ${DEEP:-}

# A variable without a value is passed on from your environment, if it is set there.
x-s3: &s3
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:

x-riskmin: &riskmin
  build: *build
  init: true
  environment:
    <<: *s3
    RISKMIN_STORAGE_URL:
    RISKMIN_DATA_DIR: /data
    RISKMIN_ENCODER_DIR: /data/encoders
    RISKMIN_ENCODER_DOWNLOADS:
    HF_ENDPOINT:
    RISKMIN_DATABASE_URL: postgresql+psycopg://riskmin@postgres:5432/riskmin
    RISKMIN_BROKER_URL: redis://redis:6379/0
    RISKMIN_API_KEYS: ${RISKMIN_API_KEYS:-}
    RISKMIN_PREDICT_KEYS: ${RISKMIN_PREDICT_KEYS:-}
    RISKMIN_ALLOWED_HOSTS: api
    RISKMIN_DASK_ADDRESS: ${RISKMIN_DASK_ADDRESS:-}
    RISKMIN_IMPORT_ROOTS: ${IMPORT_FOLDER:+file:///imports,}${RISKMIN_IMPORT_ROOTS:-}
  volumes:
    - data:/data

x-after-migration: &after-migration
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-dask: &dask
  build: *build
  init: true
  profiles: [cluster]
  networks: [dask]
  restart: unless-stopped

x-check-timing: &check-timing
  interval: 5s
  timeout: 5s
  retries: 12

services:
  api:
    <<: [*riskmin, *after-migration]
    # No key is needed, as the port is published on loopback alone.
    command: [riskmin, serve, --host, 0.0.0.0, --port, "8000", --workers, "0", --allow-no-key]
    ports:
      - 127.0.0.1:${PORT:-8000}:8000
    volumes:
      - data:/data
      - ${IMPORT_FOLDER:-no-imports}:/imports:ro
    healthcheck:
      <<: *check-timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready')"]

  worker:
    <<: [*riskmin, *after-migration]
    command: [riskmin, worker]
    networks: [default, dask]

  # Dask runs code for whoever reaches its ports, so only riskmin's workers share its network.
  scheduler:
    <<: *dask
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]

  dask-worker:
    <<: *dask
    command: [dask, worker, "tcp://scheduler:8786", --memory-limit, "0", --no-dashboard, --dashboard-address,
      "127.0.0.1:0", --local-directory, /data/dask]
    environment: *s3
    networks: [dask, bucket]
    volumes:
      - data:/data
    depends_on: [scheduler]

  migrate:
    <<: *riskmin
    command: [riskmin, migrate]
    depends_on:
      postgres:
        condition: service_healthy

  redis:
    image: redis:7
    restart: unless-stopped
    volumes:
      - redis:/data
    healthcheck:
      <<: *check-timing
      test: [CMD, redis-cli, -h, 127.0.0.1, -p, "6379", ping]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: riskmin
      # No password to manage, as the port is not published.
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *check-timing
      # Over TCP, because the image first runs a temporary server that listens only on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, riskmin]

networks:
  dask:
    internal: true
  # The way out for Dask's workers, which read a bucket themselves.
  bucket:

volumes:
  data:
  no-imports:
  redis:
  postgres:
