# shellcheck shell=bash
# Gets Apache Kafka. Needs common.sh and cache.sh.

KAFKA_VERSION=4.4.0
KAFKA_LIBS=$WEIR_CACHE/kafka-$KAFKA_VERSION

# Puts java on PATH and Kafka's jars in $KAFKA_LIBS.
need_kafka() {
  need_program java openjdk=17 "apt-get install openjdk-17-jre-headless"
  [ -d "$KAFKA_LIBS" ] && return
  need_program mvn maven "apt-get install maven"
  cached "${KAFKA_LIBS##*/}" download_kafka
}

download_kafka() {
  mvn --batch-mode --quiet --strict-checksums --file "$WEIR_ROOT/scripts/lib/kafka-pom.xml" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
    -Dkafka.version="$KAFKA_VERSION" -DincludeScope=runtime -DoutputDirectory="$1"
}
