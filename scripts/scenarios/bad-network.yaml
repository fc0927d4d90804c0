# Frames carry running totals, so a late or repeated one is harmless and the next replaces a lost one.
description: Three times the limit, over links that lose, repeat and reorder frames.
traffic:
  - steady: {rate: 3x, mix: 5/15/80}
faults:
  - {loss: 30%, from: 5 windows, until: 20 windows}
  - {duplication: 20%, from: 5 windows, until: 20 windows}
  - {reordering: 300ms, from: 5 windows, until: 20 windows}
  - one_way_cut: {from: us-east, to: eu-west}
    from: 15 windows
    until: 20 windows
