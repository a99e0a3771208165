# Kafka, NATS and Toxiproxy, kept running between runs:
#
#   docker compose up --wait
#   ackid run --compose
#   docker compose down --volumes
#
# For PostgreSQL too, write `docker compose --profile postgres` in both commands.
# Ackid expects these service names and ports.
services:
  kafka:
    image: ${ACKID_KAFKA_IMAGE:-docker.io/apache/kafka:4.4.0}
    working_dir: /tmp
    environment:
      CLASSPATH: /opt/kafka/libs/*
    # The settings and the start script of the other backends.
    volumes:
      - ./harness/src/brokers/kafka/launch/server.properties:/ackid/server.properties:ro,z
      - ./harness/src/brokers/kafka/launch/start.sh:/ackid/start.sh:ro,z
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        cat /ackid/server.properties - >server.conf <<END
        listeners=PLAIN://0.0.0.0:19092,SCRAM://0.0.0.0:19093,CONTROLLER://127.0.0.1:19094
        advertised.listeners=PLAIN://127.0.0.1:19092,SCRAM://127.0.0.1:19093
        controller.quorum.voters=1@127.0.0.1:19094
        END
        exec /bin/sh /ackid/start.sh
    ports:
      - 127.0.0.1:19092-19093:19092-19093
    healthcheck:
      # Kafka opens the port once it is ready. No word holds a space, because Podman 4 would split it there.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 2s
      start_period: 180s

  nats:
    # The default image holds no program that could check its health.
    image: ${ACKID_NATS_IMAGE:-docker.io/library/nats:2.15.3}-alpine
    command: [nats-server, --jetstream, --store_dir=/tmp/data, --port=14222, --http_port=8222]
    ports:
      - 127.0.0.1:14222:14222
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      start_period: 30s

  toxiproxy:
    image: ${ACKID_TOXIPROXY_IMAGE:-ghcr.io/shopify/toxiproxy:2.12.0}
    command: [-host=0.0.0.0, -port=18474]
    environment:
      LOG_LEVEL: error
    ports:
      - 127.0.0.1:18474:18474
      # One for each scenario that is running.
      - 127.0.0.1:18500-18547:18500-18547
    healthcheck:
      test: [CMD, /toxiproxy-cli, --host, "http://127.0.0.1:18474", list]
      interval: 2s
      start_period: 30s

  postgres:
    profiles: [postgres]
    image: ${ACKID_POSTGRES_IMAGE:-docker.io/library/postgres:18.6}
    user: postgres
    working_dir: /tmp
    # The settings and the start script of the other backends.
    volumes:
      - ./harness/src/downstreams/postgres/server/postgresql.conf:/ackid/postgresql.conf:ro,z
      - ./harness/src/downstreams/postgres/server/start.sh:/ackid/start.sh:ro,z
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        cat - /ackid/postgresql.conf >server.conf <<END
        # ackid
        listen_addresses = '0.0.0.0'
        port = 15432
        max_connections = 2000
        END
        exec /bin/sh /ackid/start.sh
    ports:
      - 127.0.0.1:15432:15432
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --port=15432]
      interval: 2s
      start_period: 60s
