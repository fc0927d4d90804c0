# While the cut lasts, `global` admits the limit on each side, and `exact` spends only what each side
# holds. To run it live: weir skew cut --cut-with scripts/region
description: Three times the limit, with eu-west cut off for the middle third.
traffic:
  - steady: {rate: 3x, mix: even}
faults:
  - cut: eu-west
    from: 10 windows
    until: 20 windows
