# As when a client fails over, or follows the sun: the whole limit has to move with it.
description: Three times the limit in one region, which changes every five windows.
traffic:
  - moving: {rate: 3x, every: 5 windows}
