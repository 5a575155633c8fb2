# Example Prometheus alerts for `fanlog monitor`, scraped as the job "fanlog". Fit the thresholds to your tree.
groups:
  - name: fanlog
    rules:
      # Without the monitor, no other rule here can fire.
      - alert: FanlogMonitorSilent
        expr: up{job="fanlog"} == 0 or absent(up{job="fanlog"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Fanlog's monitor gives no metrics, so nothing watches the tree.
          remedy: Start `fanlog monitor`, and see its log.

      # A node is healthy while it is silent within its offline_ok.
      - alert: FanlogNodeSilent
        expr: fanlog_node_up == 0 and fanlog_node_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} does not report."
          remedy: Begin with the highest silent node in `fanlog status`. The source keeps its log for a silent origin.

      - alert: FanlogNodeHalted
        expr: fanlog_node_state{state="halted"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is halted."
          remedy: "`fanlog status` gives the reason and the ways on."

      - alert: FanlogNodeError
        expr: fanlog_node_error == 1 unless ignoring (state) fanlog_node_state{state="halted"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has had an error for 5 minutes."
          remedy: "`fanlog status` gives the reason."

      # A sink's `delay` does not count, nor does a node that is silent or paused.
      - alert: FanlogLagging
        expr: |
          (fanlog_lag_seconds - fanlog_delay_seconds or fanlog_lag_seconds) > 60
            unless ignoring (state) fanlog_node_state{state=~"unreachable|paused"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is {{ $value | humanizeDuration }} behind."
          remedy: "`fanlog status` names the bottleneck."

      - alert: FanlogQueueNearlyFull
        expr: fanlog_queue_bytes / fanlog_queue_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue of {{ $labels.node }} is {{ $value | humanizePercentage }} full."
          remedy: Bring back the child that is furthest behind, raise max_queue, or free the disk.

      # Over 10 GiB, or over half of what max_slot_wal_keep_size allows.
      - alert: FanlogSourceRetainsLog
        expr: |
          fanlog_source_log_retained_bytes > 10 * 2^30
            or fanlog_source_log_retained_bytes > fanlog_source_log_room_bytes
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The source keeps {{ $value | humanize1024 }}B of log for {{ $labels.node }}."
          remedy: See `fanlog status` for a blocked queue, and look for a long transaction on the source.

      - alert: FanlogCommitsWait
        expr: fanlog_copies_wait_seconds > 10 and fanlog_copies_hold_commits == 1
        labels: {severity: critical}
        annotations:
          summary: "The source's commits wait, as {{ $labels.node }} has too few copies."
          remedy: Bring back a node that `fanlog status` names.

      # A reload mends the tables with no further audit, so the audit's result counts only while they are out of sync.
      - alert: FanlogAuditFailed
        expr: fanlog_audit_unequal_tables > 0 and fanlog_out_of_sync_tables > 0
        labels: {severity: critical}
        annotations:
          summary: "An audit found tables of {{ $labels.node }} unequal to the source's."
          remedy: "`fanlog compare {{ $labels.node }} --repair`"

      - alert: FanlogOutOfSync
        expr: fanlog_out_of_sync_tables > 0 unless fanlog_audit_unequal_tables > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Tables of {{ $labels.node }} may differ from the source's."
          remedy: "`fanlog status` names them, and the command that mends them."

      - alert: FanlogAuditSilent
        expr: time() > fanlog_audit_due_timestamp_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No audit of {{ $labels.node }} has ended for twice its audit_every."
          remedy: "See its log, and run `fanlog compare {{ $labels.node }}`."
