# What the examples' tests give to weir.
- {name: hello, endpoint: /hello, key: ip_address, limit: 2, window: 1h, algorithm: sliding_log}
- {name: messages, endpoint: /messages, key: user_id, limit: 1, window: 1h, algorithm: sliding_log}
