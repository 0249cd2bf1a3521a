# docker compose up                                      one container, on SQLite
# NAMU_POSTGRES_PASSWORD=... docker compose up replica   the `cluster` profile: see docs/scaling.md

x-namu: &namu
  build: .
  init: true
  restart: unless-stopped

x-keys: &keys
  # With no full key, the first start makes one and shows it once, in the log.
  NAMU_API_KEY: ${NAMU_API_KEY:-}
  NAMU_PREDICT_KEY: ${NAMU_PREDICT_KEY:-}

x-database: &database
  NAMU_DATABASE_URL: postgresql://namu@postgres/namu
  PGPASSWORD: ${NAMU_POSTGRES_PASSWORD:-}

x-behind-the-replicas: &behind-the-replicas
  <<: *namu
  profiles: [cluster]
  healthcheck:
    disable: true # the image's check asks the HTTP server

services:
  namu:
    <<: *namu
    ports:
      - "127.0.0.1:8000:8000"
    environment: *keys
    volumes:
      - data:/data

  replica:
    <<: *namu
    profiles: [cluster]
    deploy:
      replicas: 2
    ports:
      - "127.0.0.1:8001-8002:8000"
    environment:
      <<: [*keys, *database]
      NAMU_JOB_WORKERS: "0"
    networks: [default, database]
    depends_on:
      postgres:
        condition: service_healthy
      worker:
        condition: service_started

  worker:
    <<: *behind-the-replicas
    command: [namu, worker]
    environment:
      <<: *database
      NAMU_DASK_SCHEDULER: tcp://dask-scheduler:8786
    networks: [database, dask]
    depends_on:
      postgres:
        condition: service_healthy
      dask-worker:
        condition: service_started

  postgres:
    image: postgres:15
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: namu
      # There is no default: the image refuses to make a database without a password.
      POSTGRES_PASSWORD: ${NAMU_POSTGRES_PASSWORD:-}
    healthcheck:
      # Over TCP, because the server that first sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=namu]
      interval: 2s
      start_period: 60s
    networks: [database]
    volumes:
      - postgres:/var/lib/postgresql/data

  # Dask runs whatever it is sent, so it has a network of its own and no published port.
  dask-scheduler:
    <<: *behind-the-replicas
    command: [dask, scheduler, --no-dashboard]
    networks: [dask]

  dask-worker:
    <<: *behind-the-replicas
    command: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard]
    deploy:
      replicas: 2
    networks: [dask]
    depends_on: [dask-scheduler]

networks:
  database:
    internal: true
  dask:
    internal: true

volumes:
  data:
  postgres:
