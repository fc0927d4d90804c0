# To replay your own logs, copy this file and point `trace` at a CSV file beside it. The rows of
# this one are made up: alice fails over from us-east to eu-west, and bob's checks cost more.
description: Two users' checks, replayed from a CSV file.
traffic:
  - trace: trace.csv
