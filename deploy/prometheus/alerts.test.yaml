# For `promtool test rules`. All is well for 20 minutes, and then everything goes wrong.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="weir"}', values: 1x20 0x20}
      - {series: 'weir_store_up', values: 1x20 0x20}
      - {series: 'weir_store_evicts', values: 0x20 1x20}
      - {series: 'weir_replication_peer_up{peer="eu-west"}', values: 1x20 0x20}
      - {series: 'weir_replication_lag_seconds{peer="eu-west"}', values: 0.1x20 3x20}
      - {series: 'weir_replication_disagreement{about="rules"}', values: 0x20 1x20}
      - {series: 'weir_replication_recovered', values: 1x20 0x20}
      - {series: 'weir_rules_broken', values: 0x20 1x20}
      - {series: 'weir_shed_connections_total', values: 0x20 5+5x20}
      - {series: 'weir_call_duration_seconds_bucket{le="0.025"}', values: 0+60x20 1200x20}
      - {series: 'weir_call_duration_seconds_bucket{le="0.1"}', values: 0+60x41}
      - {series: 'weir_call_duration_seconds_bucket{le="+Inf"}', values: 0+60x41}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}
      # One bad scrape wakes nobody.
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 21m, exp_samples: []}
      - expr: ALERTS
        eval_time: 40m
        exp_samples:
          - labels: 'ALERTS{alertname="WeirProcessDown", alertstate="firing", severity="warning", job="weir"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirStoreDown", alertstate="firing", severity="critical"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirStoreEvicts", alertstate="firing", severity="warning"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirPeerUnreachable", alertstate="firing", severity="critical", peer="eu-west"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirReplicationLags", alertstate="firing", severity="warning", peer="eu-west"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirRegionsDisagree", alertstate="firing", severity="warning", about="rules"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirNotRecovered", alertstate="firing", severity="warning"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirRulesBroken", alertstate="firing", severity="warning"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirShedsConnections", alertstate="firing", severity="warning"}'
            value: 1
          - labels: 'ALERTS{alertname="WeirSlow", alertstate="firing", severity="warning"}'
            value: 1
