# For `promtool test rules`. Each case has a node that must raise the alert, and its nearest neighbours that must not.
rule_files: [../../packaging/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a monitor that was never scraped
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="FanlogMonitorSilent"}', value: 1}]

  - name: a monitor that stops
    interval: 1m
    input_series:
      - {series: 'up{job="fanlog"}', values: 1x4 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="FanlogMonitorSilent"}', value: 1}]}

  - name: silence, errors and halts
    interval: 1m
    input_series:
      - &scraped {series: 'up{job="fanlog"}', values: 1x20}
      - {series: 'fanlog_node_up{node="gone"}', values: 0x20}
      - {series: 'fanlog_node_healthy{node="gone"}', values: 0x20}
      - {series: 'fanlog_node_up{node="excused"}', values: 0x20}
      - {series: 'fanlog_node_healthy{node="excused"}', values: 1x20}
      - {series: 'fanlog_node_up{node="halted"}', values: 1x20}
      - {series: 'fanlog_node_healthy{node="halted"}', values: 0x20}
      - {series: 'fanlog_node_error{node="halted"}', values: 1x20}
      - {series: 'fanlog_node_state{node="halted", state="halted"}', values: 1x20}
      - {series: 'fanlog_node_error{node="no-target"}', values: 1x20}
      - {series: 'fanlog_node_state{node="no-target", state="halted"}', values: 0x20}
      - {series: 'fanlog_node_error{node="restarted"}', values: 0x7 1x2 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FanlogNodeSilent", node="gone"}', value: 1}
          - {labels: '{alertname="FanlogNodeHalted", node="halted"}', value: 1}
          - {labels: '{alertname="FanlogNodeError", node="no-target"}', value: 1}

  - name: a file that does not parse
    interval: 1m
    input_series:
      - *scraped
      - {series: fanlog_topology_file_invalid, values: 0x4 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 12m, exp_samples: [{labels: '{alertname="FanlogTopologyFileInvalid"}', value: 1}]}

  - name: dead relays, and the nodes beneath them
    interval: 1m
    input_series:
      - *scraped
      - {series: 'fanlog_node_info{node="dead", role="relay"}', values: 1x20}
      - {series: 'fanlog_node_up{node="dead"}', values: 0x20}
      - {series: 'fanlog_node_healthy{node="dead"}', values: 0x20}
      - {series: 'fanlog_cut_off_unhealthy_nodes{node="dead"}', values: 3x20}
      - {series: 'fanlog_node_info{node="lower", role="relay"}', values: 1x20}
      - {series: 'fanlog_node_up{node="lower"}', values: 0x20}
      - {series: 'fanlog_node_healthy{node="lower"}', values: 0x20}
      - {series: 'fanlog_cut_off_unhealthy_nodes{node="lower"}', values: 0x20}
      - {series: 'fanlog_node_cut_off{node="lower", cut_by="dead"}', values: 1x20}
      - {series: 'fanlog_node_up{node="unheard"}', values: 0x20}
      - {series: 'fanlog_node_healthy{node="unheard"}', values: 0x20}
      - {series: 'fanlog_node_cut_off{node="unheard", cut_by="dead"}', values: 1x20}
      - {series: 'fanlog_node_error{node="heard"}', values: 1x20}
      - {series: 'fanlog_lag_seconds{node="heard"}', values: 900x20}
      - {series: 'fanlog_node_cut_off{node="heard", cut_by="dead"}', values: 1x20}
      - {series: 'fanlog_node_info{node="excused", role="relay"}', values: 1x20}
      - {series: 'fanlog_node_up{node="excused"}', values: 0x20}
      - {series: 'fanlog_node_healthy{node="excused"}', values: 1x20}
      - {series: 'fanlog_cut_off_unhealthy_nodes{node="excused"}', values: 0x12 1x8}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="FanlogRelayDown", node="dead"}', value: 1}]}
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="FanlogRelayDown", node="dead"}', value: 1}
          - {labels: '{alertname="FanlogRelayDown", node="excused"}', value: 1}

  - name: stalls and failing loads, each in a stream of its own
    interval: 1m
    input_series:
      - *scraped
      - {series: 'fanlog_node_info{stream="a", node="frozen", role="origin"}', values: 1x20}
      - {series: 'fanlog_node_stalled{stream="a", node="frozen"}', values: 1x20}
      - {series: 'fanlog_node_stalled{stream="a", node="starved"}', values: 1x20}
      - {series: 'fanlog_lag_seconds{stream="a", node="starved"}', values: 900x20}
      - {series: 'fanlog_node_error{stream="b", node="locked-out"}', values: 1x20}
      - {series: 'fanlog_trouble_seconds{stream="b", node="locked-out", activity="capture", severity="error"}', values: 9x20}
      - {series: 'fanlog_node_info{stream="c", node="refused", role="origin"}', values: 1x20}
      - {series: 'fanlog_node_error{stream="c", node="refused"}', values: 1x20}
      - {series: 'fanlog_trouble_seconds{stream="c", node="refused", activity="load", severity="error"}', values: 9x20}
      - {series: 'fanlog_node_stalled{stream="c", node="unloaded"}', values: 1x20}
      - {series: 'fanlog_trouble_seconds{stream="d", node="patient", activity="load", severity="warning"}', values: 9x20}
      - {series: 'fanlog_node_stalled{stream="d", node="stuck"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FanlogCaptureStalled", node="frozen"}', value: 1}
          - {labels: '{alertname="FanlogCaptureStalled", node="locked-out"}', value: 1}
          - {labels: '{alertname="FanlogLoadFailing", node="refused"}', value: 1}
          - {labels: '{alertname="FanlogNodeStalled", node="stuck"}', value: 1}

  - name: lag
    interval: 1m
    input_series:
      - *scraped
      - {series: 'fanlog_lag_seconds{node="relay"}', values: 90x20}
      - {series: 'fanlog_node_state{node="relay", state="paused"}', values: 0x20}
      - {series: 'fanlog_lag_seconds{node="near"}', values: 50x20}
      - {series: 'fanlog_lag_seconds{node="delayed"}', values: 3630x20}
      - {series: 'fanlog_delay_seconds{node="delayed"}', values: 3600x20}
      - {series: 'fanlog_lag_seconds{node="late"}', values: 3700x20}
      - {series: 'fanlog_delay_seconds{node="late"}', values: 3600x20}
      - {series: 'fanlog_lag_seconds{node="paused"}', values: 900x20}
      - {series: 'fanlog_node_state{node="paused", state="paused"}', values: 1x20}
      - {series: 'fanlog_lag_seconds{node="offline"}', values: 900x20}
      - {series: 'fanlog_node_state{node="offline", state="unreachable"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FanlogLagging", node="relay"}', value: 1}
          - {labels: '{alertname="FanlogLagging", node="late"}', value: 1}

  - name: space and copies
    interval: 1m
    input_series:
      - *scraped
      - {series: 'fanlog_queue_bytes{node="full"}', values: 90x20}
      - {series: 'fanlog_queue_limit_bytes{node="full"}', values: 100x20}
      - {series: 'fanlog_queue_bytes{node="half"}', values: 50x20}
      - {series: 'fanlog_queue_limit_bytes{node="half"}', values: 100x20}
      - {series: 'fanlog_source_log_retained_bytes{node="unlimited"}', values: 20000000000x20}
      - {series: 'fanlog_source_log_retained_bytes{node="tight"}', values: 600x20}
      - {series: 'fanlog_source_log_room_bytes{node="tight"}', values: 400x20}
      - {series: 'fanlog_source_log_retained_bytes{node="roomy"}', values: 400x20}
      - {series: 'fanlog_source_log_room_bytes{node="roomy"}', values: 600x20}
      - {series: 'fanlog_copies_wait_seconds{node="zero-loss"}', values: 30x20}
      - {series: 'fanlog_copies_hold_commits{node="zero-loss"}', values: 1x20}
      - {series: 'fanlog_copies_wait_seconds{node="roomy"}', values: 30x20}
      - {series: 'fanlog_copies_hold_commits{node="roomy"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FanlogQueueNearlyFull", node="full"}', value: 1}
          - {labels: '{alertname="FanlogSourceRetainsLog", node="unlimited"}', value: 1}
          - {labels: '{alertname="FanlogSourceRetainsLog", node="tight"}', value: 1}
          - {labels: '{alertname="FanlogCommitsWait", node="zero-loss"}', value: 1}

  - name: audits
    interval: 1m
    input_series:
      - *scraped
      - {series: 'fanlog_audit_unequal_tables{node="differs"}', values: 1x20}
      - {series: 'fanlog_out_of_sync_tables{node="differs"}', values: 1x20}
      - {series: 'fanlog_audit_unequal_tables{node="reloaded"}', values: 1x20}
      - {series: 'fanlog_out_of_sync_tables{node="reloaded"}', values: 0x20}
      - {series: 'fanlog_out_of_sync_tables{node="conflicted"}', values: 1x20}
      - {series: 'fanlog_audit_due_timestamp_seconds{node="stuck"}', values: 120x20}
      - {series: 'fanlog_audit_due_timestamp_seconds{node="punctual"}', values: 120+60x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FanlogAuditFailed", node="differs"}', value: 1}
          - {labels: '{alertname="FanlogOutOfSync", node="conflicted"}', value: 1}
          - {labels: '{alertname="FanlogAuditSilent", node="stuck"}', value: 1}

  - name: local writes
    interval: 1m
    input_series:
      - *scraped
      - {series: 'fanlog_writes_oldest_pending_seconds{node="stuck"}', values: 300+60x20}
      - {series: 'fanlog_writes_oldest_pending_seconds{node="busy"}', values: 1x20}
      - {series: 'fanlog_writes_refused{node="refused"}', values: 2x20}
      - {series: 'fanlog_writes_refused{node="busy"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FanlogWritesPending", node="stuck"}', value: 1}
          - {labels: '{alertname="FanlogWritesRefused", node="refused"}', value: 1}
