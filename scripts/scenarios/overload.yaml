# The more is offered, the more is admitted before regions hear of each other's spending.
description: Ten times the limit, evenly over the regions.
traffic:
  - steady: {rate: 10x, mix: even}
