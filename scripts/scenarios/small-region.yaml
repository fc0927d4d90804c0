# eu-west has a share of 20 in 100, so fixed shares deny most of a client who stays under the limit.
description: 70% of the limit, all of it in the smallest region.
traffic:
  - steady: {rate: 0.7x, mix: eu-west}
