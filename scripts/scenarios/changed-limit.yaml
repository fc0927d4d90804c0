# An edit reaches regions at different times. While they disagree, the higher limit is the yardstick.
description: Three times the limit, which is halved in one region and then in all.
traffic:
  - steady: {rate: 3x, mix: even}
faults:
  - changed_limit: {limit: 50, region: us-east}
    from: 10 windows
    until: 12 windows
  - changed_limit: {limit: 50}
    from: 12 windows
    until: 22 windows
