# Weir's example rules. docs/rules.md has every field.

- name: messages
  endpoint: /api/v1/messages
  key: user_id
  limit: 100
  window: 60 # seconds

# Guessing passwords must not get easier with more regions, so this limit is never exceeded.
- name: login
  endpoint: /api/v1/auth/login
  key: ip_address
  limit: 5
  window: 300
  scope: exact

- name: search
  endpoint: /api/v1/search
  key: api_key
  limit: 1000
  window: 3600

# For `weir skew`, which compares the scopes. Leave these out of your own rules.
- {name: skew-global-sliding_counter, endpoint: /skew/global/sliding_counter, key: key, limit: 100, window: 1, scope: global, algorithm: sliding_counter}
- {name: skew-global-fixed_window, endpoint: /skew/global/fixed_window, key: key, limit: 100, window: 1, scope: global, algorithm: fixed_window}
- {name: skew-global-sliding_log, endpoint: /skew/global/sliding_log, key: key, limit: 100, window: 1, scope: global, algorithm: sliding_log}
- {name: skew-global-token_bucket, endpoint: /skew/global/token_bucket, key: key, limit: 100, window: 1, scope: global, algorithm: token_bucket}
- {name: skew-global-leaky_bucket, endpoint: /skew/global/leaky_bucket, key: key, limit: 100, window: 1, scope: global, algorithm: leaky_bucket}
- {name: skew-exact-sliding_counter, endpoint: /skew/exact/sliding_counter, key: key, limit: 100, window: 1, scope: exact, algorithm: sliding_counter}
- {name: skew-exact-fixed_window, endpoint: /skew/exact/fixed_window, key: key, limit: 100, window: 1, scope: exact, algorithm: fixed_window}
- {name: skew-exact-sliding_log, endpoint: /skew/exact/sliding_log, key: key, limit: 100, window: 1, scope: exact, algorithm: sliding_log}
- {name: skew-exact-token_bucket, endpoint: /skew/exact/token_bucket, key: key, limit: 100, window: 1, scope: exact, algorithm: token_bucket}
- {name: skew-exact-leaky_bucket, endpoint: /skew/exact/leaky_bucket, key: key, limit: 100, window: 1, scope: exact, algorithm: leaky_bucket}
- {name: skew-regional_share-sliding_counter, endpoint: /skew/regional_share/sliding_counter, key: key, limit: 100, window: 1, scope: regional_share, algorithm: sliding_counter}
- {name: skew-regional_share-fixed_window, endpoint: /skew/regional_share/fixed_window, key: key, limit: 100, window: 1, scope: regional_share, algorithm: fixed_window}
- {name: skew-regional_share-sliding_log, endpoint: /skew/regional_share/sliding_log, key: key, limit: 100, window: 1, scope: regional_share, algorithm: sliding_log}
- {name: skew-regional_share-token_bucket, endpoint: /skew/regional_share/token_bucket, key: key, limit: 100, window: 1, scope: regional_share, algorithm: token_bucket}
- {name: skew-regional_share-leaky_bucket, endpoint: /skew/regional_share/leaky_bucket, key: key, limit: 100, window: 1, scope: regional_share, algorithm: leaky_bucket}
