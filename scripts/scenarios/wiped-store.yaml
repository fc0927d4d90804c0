# A long window, so that forgotten counts would show. us-east has to get them back from its peers.
description: Twice the limit, and us-east loses its Redis in the middle of a window.
rule: {limit: 500, window: 5s}
duration: 12 windows
traffic:
  - steady: {rate: 2x, mix: shares}
faults:
  - wiped_store: us-east
    at: 5.5 windows
