# Stands in for apache/kafka:4.4.0, with that version's jars. The official image is Alpine, with a
# later Java and the scripts of /opt/kafka/bin.
FROM stand-in-kafka
COPY libs /opt/kafka/libs
COPY run /etc/kafka/docker/
RUN useradd --uid 1000 --create-home appuser \
 && install -d -o appuser /opt/kafka/config /etc/kafka/secrets /mnt/shared/config /var/lib/kafka/data
USER appuser
VOLUME /etc/kafka/secrets /mnt/shared/config /var/lib/kafka/data
EXPOSE 9092
CMD ["/etc/kafka/docker/run"]
