# The default scenario. Fixed shares fail twice here: they deny a client who is under the limit, and
# later give only part of the limit to one who asks for more.
description: Mostly in eu-west, at 80% of the limit and then at twice the limit.
duration: 10s
traffic:
  - steady: {rate: 0.8x, mix: 5/15/80}
    until: 5s
  - steady: {rate: 2x, mix: 5/15/80}
    from: 5s
