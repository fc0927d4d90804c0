# The shares are 50/30/20. us-east runs out of its share while the others leave theirs unused.
description: 120% of the limit, split 80/15/5.
traffic:
  - steady: {rate: 1.2x, mix: 80/15/5}
