# Stands in for redis:8.8.0, with conda-forge's build of that version and none of the modules.
FROM stand-in-debian
COPY conda /opt/redis
COPY docker-entrypoint.sh /usr/local/bin/
RUN groupadd --gid 999 redis && useradd --system --uid 999 --gid redis redis \
 && install -d -o redis -g redis /data \
 && ln -s /opt/redis/bin/redis-server /opt/redis/bin/redis-cli /usr/local/bin/
WORKDIR /data
EXPOSE 6379
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["redis-server"]
