# Alert rules for lastcall. Add this file to rule_files in prometheus.yml.
# A task's alerts are by job and task, so a fleet fires each once.
groups:
  - name: lastcall
    rules:
      - alert: LastcallStalledOnDatabase
        expr: max by (job, task) (lastcall_task_stalled{cause="database"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.task }} is stalled: its database cannot be used"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#database

      - alert: LastcallStalledOnSchema
        expr: max by (job, task) (lastcall_task_stalled{cause="schema"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.task }} is stalled: the config no longer fits the table"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#schema

      - alert: LastcallStalledOnLock
        expr: max by (job, task) (lastcall_task_stalled{cause="lock"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} is stalled: another transaction holds its rows"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#lock

      - alert: LastcallStalledOnDestination
        expr: max by (job, task) (lastcall_task_stalled{cause="destination"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.task }} is stalled: the receiver is down"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#destination

      - alert: LastcallStalledOnGroup
        expr: max by (job, task) (lastcall_task_stalled{cause="group"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} is stalled: its rows wait behind a dead one"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#group

      - alert: LastcallStalledOnHandlers
        expr: max by (job, task) (lastcall_task_stalled{cause="handlers"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.task }} is stalled: no worker finishes"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#handlers

      # A target counts as lastcall if it has served its metrics within a day.
      - alert: LastcallDown
        expr: (up == 0 or lastcall_ready == 0) and on (job, instance) present_over_time(lastcall_ready[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "lastcall on {{ $labels.instance }} does not answer, or is not ready"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-process-is-down

      # A row that `failed` takes out of the pending ones shows only in the counter.
      - alert: LastcallDeadRows
        expr: max by (job, task) (lastcall_task_dead) > 0 or sum by (job, task) (increase(lastcall_task_items_total{outcome="dead"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} has given up on some rows"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#dead-rows

      # A stall and a pause have alerts of their own.
      - alert: LastcallFallingBehind
        expr: |
          max by (job, task) (lastcall_task_oldest_pending_age_seconds) > 900
          unless max by (job, task) (lastcall_task_stalled) == 1
          unless min by (job, task) (lastcall_task_paused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} has a row that has waited for more than 15 minutes"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#slow-but-not-stalled

      - alert: LastcallNearlyAllFail
        expr: max by (job, task) (lastcall_task_throttled) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Nearly every attempt of {{ $labels.task }} fails"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#slow-but-not-stalled

      - alert: LastcallPartitionsDown
        expr: max by (job, task) (lastcall_task_partitions_down) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Some of the receivers of {{ $labels.task }} are down"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#destination

      - alert: LastcallLeftPaused
        expr: max by (job, task) (lastcall_task_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.task }} has been paused for an hour"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-task-was-left-paused

      - alert: LastcallReloadFailed
        expr: lastcall_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "lastcall on {{ $labels.instance }} refused its new config"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-reload-failed

      - alert: LastcallLogBlocked
        expr: increase(lastcall_log_dropped_lines_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "lastcall on {{ $labels.instance }} is dropping log lines"
          runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-blocked-log
