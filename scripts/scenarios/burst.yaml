# The worst case for `global`: each region decides before it has heard from any other. The steady
# traffic afterwards shows the excess being repaid.
description: The whole limit in every region at the same moment, then steady traffic.
duration: 12 windows
traffic:
  - burst: {size: 3x, mix: even}
    at: 2.5 windows
  - steady: {rate: 0.8x, mix: even}
    from: 3 windows
