FROM rust:1.95.0-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:12.13-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/weir /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENTRYPOINT ["weir"]
CMD ["--help"]
