# Stands in for rust:1.95.0-bookworm, with this machine's toolchain and every crate of Cargo.lock.
FROM stand-in-rust
ENV CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
COPY toolchain /usr/local/cargo
COPY vendor /usr/local/vendor
COPY config.toml /usr/local/cargo/
CMD ["bash"]
