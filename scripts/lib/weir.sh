# shellcheck shell=bash
# Finds the weir binary. Needs common.sh.

WEIR_TARGET=${CARGO_TARGET_DIR:-$WEIR_ROOT/target}
WEIR=${WEIR_BINARY:-$WEIR_TARGET/release/weir}

# Makes $WEIR ready to run: $WEIR_BINARY as it is, or else a fresh release build.
need_weir() {
  if [ -n "${WEIR_BINARY:-}" ]; then
    has "$WEIR" || die "WEIR_BINARY is '$WEIR', which is not a program"
  else
    has cargo || die "cargo is missing. Install Rust, or set WEIR_BINARY to a built weir."
    cargo build --release --locked --manifest-path "$WEIR_ROOT/Cargo.toml" --target-dir "$WEIR_TARGET"
  fi
}
