# Never reached, so that every check is counted and none is answered from a remembered denial.
- {name: bench, endpoint: /bench, key: ip_address, limit: 1000000000, window: 60}
