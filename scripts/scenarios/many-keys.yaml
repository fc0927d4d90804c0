# Like real users: a few keys pass their limit, and most are seen only now and then.
description: 10,000 keys whose popularity follows Zipf's law.
duration: 20 windows
traffic:
  - zipf: {rate: 20x, keys: 10000, exponent: 1.1, mix: shares}
