# docker compose up --build
# docker compose run --rm replay tagreuse watch demo
#
# Or `tagreuse serve` alone, with TAGREUSE_TOKEN set: docker compose up --build serve

x-tagreuse: &tagreuse
  build: .
  environment:
    TAGREUSE_BROKER: broker:19092
    TAGREUSE_TOKEN: ${TAGREUSE_TOKEN:-}
  depends_on:
    broker:
      condition: service_healthy

services:
  broker:
    image: apache/kafka:4.4.0
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://broker:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server broker:19092 --list
      interval: 10s
      timeout: 20s
      retries: 12

  worker:
    <<: *tagreuse
    # A published port needs the container's own address, and that needs a token.
    command:
      - sh
      - -c
      - |
        if [ -z "$$TAGREUSE_TOKEN" ]; then
          export TAGREUSE_TOKEN=$$(python -c "import secrets; print(secrets.token_urlsafe())")
          echo "The token for http://127.0.0.1:6066/ is $$TAGREUSE_TOKEN"
        fi
        exec faust -A streams.app --datadir data worker --web-bind 0.0.0.0 --web-host "$$(hostname)"
    ports:
      - 127.0.0.1:6066:6066
    volumes:
      - state:/home/tagreuse/data
    restart: on-failure

  replay:
    <<: *tagreuse
    command: tagreuse replay sim:demo --run demo --protocol all --rate 500

  serve:
    profiles: [serve]
    build:
      context: .
      target: serve
    environment:
      TAGREUSE_TOKEN: ${TAGREUSE_TOKEN:-}
    ports:
      - 127.0.0.1:6066:6066
    volumes:
      - runs:/home/tagreuse/data
    restart: on-failure:3

volumes:
  runs:
  kafka:
  state:
