FROM rust:1.95.0-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --features kafka-tls

FROM debian:12.13-slim
# What TLS needs of libssl3 and ca-certificates.
COPY --from=build /usr/lib/*-linux-gnu/libssl.so.3 /usr/lib/*-linux-gnu/libcrypto.so.3 /usr/lib/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/target/release/weir /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENTRYPOINT ["weir"]
CMD ["--help"]
