# Three regions on one machine: us-east on 127.0.0.1:8081, us-west on 8082, eu-west on 8083.
#
#   docker compose -f docker-compose.multi-region.yml up
#
# Edits to regions/rules.yaml apply at once. After a change to the code, add --build.
#
# WEIR_ADMIN_TOKEN, WEIR_API_TOKEN and WEIR_KEY_SECRET come from your shell, if they are set there.
# For the admin page and the commands, and to clean up:
#
#   export COMPOSE_FILE=docker-compose.multi-region.yml WEIR_ADMIN_TOKEN=$(openssl rand -hex 16)
#   docker compose up --wait
#   echo "http://127.0.0.1:8081/admin#token=$WEIR_ADMIN_TOKEN"
#   docker compose exec server-us-east weir status
#   docker compose down --volumes
name: weir

x-health: &health
  interval: 3s
  timeout: 3s
  retries: 5
  start_period: 2m

x-weir: &weir
  # server-us-east builds this image for all six.
  image: weir:local
  pull_policy: never
  environment:
    # A token is optional, because the ports are published on loopback only.
    WEIR_AUTH: none
    # With no value, a variable that the shell lacks stays unset. An empty token stops the server.
    WEIR_ADMIN_TOKEN:
    WEIR_API_TOKEN:
    WEIR_KEY_SECRET:
  volumes:
    - ./regions:/etc/weir:ro

x-server: &server
  <<: *weir
  healthcheck:
    <<: *health
    test: [CMD, weir, health, "http://127.0.0.1:8080/readyz"]

x-replicator: &replicator
  <<: *weir
  healthcheck:
    <<: *health
    test: [CMD, weir, health, "http://127.0.0.1:8090/readyz"]

x-redis: &redis
  image: redis:8.8.0
  user: redis
  # An evicted counter would start again from zero, so a full Redis must refuse writes instead.
  command: redis-server --maxmemory 256mb --maxmemory-policy noeviction --save "" --protected-mode no
  healthcheck:
    <<: *health
    test: [CMD, redis-cli, -e, ping]

x-kafka: &kafka
  image: apache/kafka:4.4.0
  healthcheck:
    <<: *health
    # Kafka's own tools would start a JVM for every check.
    test: [CMD, bash, -c, ": <>/dev/tcp/127.0.0.1/9092"]

x-kafka-settings: &kafka-settings
  KAFKA_HEAP_OPTS: -Xms64m -Xmx256m
  KAFKA_LOG4J_ROOT_LOGLEVEL: WARN
  KAFKA_NODE_ID: 1
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  # Each replicator creates its topic, with the retention it needs.
  KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
  # The default, 128 MiB, is half of this heap.
  KAFKA_LOG_CLEANER_DEDUPE_BUFFER_SIZE: 2097152

services:
  server-us-east:
    <<: *server
    build: .
    command: serve --config /etc/weir/weir.yaml --region us-east --listen 0.0.0.0:8080
    ports: ["127.0.0.1:8081:8080"]
    networks: [us-east]
    depends_on:
      redis-us-east: {condition: service_healthy}
  replicator-us-east:
    <<: *replicator
    command: replicate --config /etc/weir/weir.yaml --region us-east
    networks: [us-east, wan]
    depends_on:
      redis-us-east: {condition: service_healthy}
      kafka-us-east: {condition: service_healthy}
  redis-us-east:
    <<: *redis
    networks: [us-east]
  kafka-us-east:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-us-east:9092
    networks: [us-east, wan]

  server-us-west:
    <<: *server
    command: serve --config /etc/weir/weir.yaml --region us-west --listen 0.0.0.0:8080
    ports: ["127.0.0.1:8082:8080"]
    networks: [us-west]
    depends_on:
      redis-us-west: {condition: service_healthy}
  replicator-us-west:
    <<: *replicator
    command: replicate --config /etc/weir/weir.yaml --region us-west
    networks: [us-west, wan]
    depends_on:
      redis-us-west: {condition: service_healthy}
      kafka-us-west: {condition: service_healthy}
  redis-us-west:
    <<: *redis
    networks: [us-west]
  kafka-us-west:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-us-west:9092
    networks: [us-west, wan]

  server-eu-west:
    <<: *server
    command: serve --config /etc/weir/weir.yaml --region eu-west --listen 0.0.0.0:8080
    ports: ["127.0.0.1:8083:8080"]
    networks: [eu-west]
    depends_on:
      redis-eu-west: {condition: service_healthy}
  replicator-eu-west:
    <<: *replicator
    command: replicate --config /etc/weir/weir.yaml --region eu-west
    networks: [eu-west, wan]
    depends_on:
      redis-eu-west: {condition: service_healthy}
      kafka-eu-west: {condition: service_healthy}
  redis-eu-west:
    <<: *redis
    networks: [eu-west]
  kafka-eu-west:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-eu-west:9092
    networks: [eu-west, wan]

networks:
  us-east:
  us-west:
  eu-west:
  # The only path between regions. `scripts/region cut` takes a broker and a replicator off it.
  # Docker resolves a name on networks in alphabetical order, and this one must come last, so that
  # a replicator reaches its own broker inside the region.
  wan:
    internal: true
