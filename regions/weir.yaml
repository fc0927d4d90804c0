# Weir's settings. Every check server and replicator, in every region, reads the same file:
#
#   weir serve     --config weir.yaml --region us-east
#   weir replicate --config weir.yaml --region us-east
#
# The addresses here are those of docker-compose.multi-region.yml; copy the file and put in yours.
# WEIR_<NAME> overrides a top-level setting, as in WEIR_LOG_FORMAT=json. To listen beyond loopback,
# set WEIR_API_TOKEN, or WEIR_AUTH=none on a network that you trust.

# The limits. The path is relative to this file, and edits apply without a restart.
rules: rules.yaml

regions:
  us-east:
    # A weight: this region's part of a limit that is divided among the regions.
    share: 50
    # Holds this region's counts; no other region connects to it. Run it with
    # `maxmemory-policy noeviction`, because an evicted counter starts again from zero.
    redis: redis://redis-us-east:6379
    # This region's replicator writes here and the others read, so every region must reach it.
    kafka: kafka-us-east:9092
  us-west:
    share: 30
    redis: redis://redis-us-west:6379
    kafka: kafka-us-west:9092
  eu-west:
    share: 20
    redis: redis://redis-eu-west:6379
    kafka: kafka-eu-west:9092
