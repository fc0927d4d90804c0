# Each region's share is only 5 in 100, and twenty can overshoot at once.
description: Twenty equal regions at three times the limit, most of it in three of them.
regions:
  - name: us-east
  - name: us-west
  - name: us-central
  - name: ca-central
  - name: mx-central
  - name: sa-east
  - name: eu-west
  - name: eu-central
  - name: eu-north
  - name: eu-south
  - name: uk-south
  - name: me-central
  - name: af-south
  - name: in-west
  - name: in-south
  - name: ap-east
  - name: ap-southeast
  - name: jp-east
  - name: kr-central
  - name: au-east
delays:
  default: 80ms
  pairs:
    - {between: [us-east, eu-west], delay: 40ms}
    - {between: [eu-west, jp-east], delay: 110ms}
traffic:
  - steady: {rate: 1x, mix: even}
  - steady: {rate: 2x, mix: {us-east: 50, eu-west: 30, jp-east: 20}}
