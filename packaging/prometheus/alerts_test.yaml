# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: A stall fires the alert of its cause once for the fleet, when it has lasted, and clears
    interval: 1m
    input_series:
      - {series: 'lastcall_task_stalled{job="shop",instance="a",task="database",cause="database"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="b",task="database",cause="database"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="a",task="schema",cause="schema"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="b",task="schema",cause="schema"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="a",task="lock",cause="lock"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="b",task="lock",cause="lock"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="a",task="destination",cause="destination"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="b",task="destination",cause="destination"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="a",task="group",cause="group"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="b",task="group",cause="group"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="a",task="handlers",cause="handlers"}', values: 0 1x8 0x2}
      - {series: 'lastcall_task_stalled{job="shop",instance="b",task="handlers",cause="handlers"}', values: 0 1x8 0x2}
    alert_rule_test:
      - {alertname: LastcallStalledOnDatabase, eval_time: 2m, exp_alerts: []}
      - alertname: LastcallStalledOnDatabase
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, task: database, severity: critical}
            exp_annotations:
              summary: "database is stalled: its database cannot be used"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#database
      - {alertname: LastcallStalledOnDatabase, eval_time: 11m, exp_alerts: []}
      - {alertname: LastcallStalledOnSchema, eval_time: 2m, exp_alerts: []}
      - alertname: LastcallStalledOnSchema
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, task: schema, severity: critical}
            exp_annotations:
              summary: "schema is stalled: the config no longer fits the table"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#schema
      - {alertname: LastcallStalledOnSchema, eval_time: 11m, exp_alerts: []}
      - {alertname: LastcallStalledOnLock, eval_time: 2m, exp_alerts: []}
      - alertname: LastcallStalledOnLock
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, task: lock, severity: warning}
            exp_annotations:
              summary: "lock is stalled: another transaction holds its rows"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#lock
      - {alertname: LastcallStalledOnLock, eval_time: 11m, exp_alerts: []}
      - {alertname: LastcallStalledOnDestination, eval_time: 2m, exp_alerts: []}
      - alertname: LastcallStalledOnDestination
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, task: destination, severity: critical}
            exp_annotations:
              summary: "destination is stalled: the receiver is down"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#destination
      - {alertname: LastcallStalledOnDestination, eval_time: 11m, exp_alerts: []}
      - {alertname: LastcallStalledOnGroup, eval_time: 2m, exp_alerts: []}
      - alertname: LastcallStalledOnGroup
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, task: group, severity: warning}
            exp_annotations:
              summary: "group is stalled: its rows wait behind a dead one"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#group
      - {alertname: LastcallStalledOnGroup, eval_time: 11m, exp_alerts: []}
      - {alertname: LastcallStalledOnHandlers, eval_time: 2m, exp_alerts: []}
      - alertname: LastcallStalledOnHandlers
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, task: handlers, severity: critical}
            exp_annotations:
              summary: "handlers is stalled: no worker finishes"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#handlers
      - {alertname: LastcallStalledOnHandlers, eval_time: 11m, exp_alerts: []}

  - name: A process that went away is down, and a target that was never lastcall is not
    interval: 1m
    input_series:
      - {series: 'lastcall_ready{job="shop",instance="a"}', values: 1 1 stale}
      - {series: 'up{job="shop",instance="a"}', values: 1 1 0x30}
      - {series: 'up{job="mail",instance="a"}', values: 0x30}
      - {series: 'lastcall_ready{job="shop",instance="b"}', values: 0 0 1x30}
      - {series: 'up{job="shop",instance="b"}', values: 1x32}
    alert_rule_test:
      - {alertname: LastcallDown, eval_time: 4m, exp_alerts: []}
      - alertname: LastcallDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: critical}
            exp_annotations:
              summary: "lastcall on a does not answer, or is not ready"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-process-is-down

  - name: A process that stays unready is down
    interval: 1m
    input_series:
      - {series: 'lastcall_ready{job="shop",instance="a"}', values: 0x10}
      - {series: 'up{job="shop",instance="a"}', values: 1x10}
    alert_rule_test:
      - alertname: LastcallDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: critical}
            exp_annotations:
              summary: "lastcall on a does not answer, or is not ready"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-process-is-down

  - name: Dead rows fire until they are retried
    interval: 1m
    input_series:
      - {series: 'lastcall_task_dead{job="shop",instance="a",task="push"}', values: 0 3x9 0x5}
      - {series: 'lastcall_task_dead{job="shop",instance="b",task="push"}', values: 0 3x9 0x5}
    alert_rule_test:
      - alertname: LastcallDeadRows
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, task: push, severity: warning}
            exp_annotations:
              summary: "push has given up on some rows"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#dead-rows
      - {alertname: LastcallDeadRows, eval_time: 12m, exp_alerts: []}

  - name: A death that left no dead row fires for a while
    interval: 1m
    input_series:
      - {series: 'lastcall_task_dead{job="shop",instance="a",task="push"}', values: 0x30}
      - {series: 'lastcall_task_items_total{job="shop",instance="a",task="push",outcome="dead"}', values: 0 0 1x28}
    alert_rule_test:
      - alertname: LastcallDeadRows
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, task: push, severity: warning}
            exp_annotations:
              summary: "push has given up on some rows"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#dead-rows
      - {alertname: LastcallDeadRows, eval_time: 25m, exp_alerts: []}

  - name: An old row fires, unless its task is stalled or paused
    interval: 1m
    input_series:
      - {series: 'lastcall_task_oldest_pending_age_seconds{job="shop",instance="a",task="push"}', values: 0+60x30}
      - {series: 'lastcall_task_oldest_pending_age_seconds{job="shop",instance="a",task="stalled"}', values: 0+60x30}
      - {series: 'lastcall_task_oldest_pending_age_seconds{job="shop",instance="a",task="paused"}', values: 0+60x30}
      - {series: 'lastcall_task_stalled{job="shop",instance="a",task="stalled",cause="lock"}', values: 1x30}
      - {series: 'lastcall_task_paused{job="shop",instance="a",task="paused"}', values: 1x30}
      - {series: 'lastcall_task_paused{job="shop",instance="a",task="push"}', values: 1x30}
      - {series: 'lastcall_task_paused{job="shop",instance="b",task="push"}', values: 0x30}
    alert_rule_test:
      - {alertname: LastcallFallingBehind, eval_time: 20m, exp_alerts: []}
      - alertname: LastcallFallingBehind
        eval_time: 28m
        exp_alerts:
          - exp_labels: {job: shop, task: push, severity: warning}
            exp_annotations:
              summary: "push has a row that has waited for more than 15 minutes"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#slow-but-not-stalled

  - name: Trouble that lasts
    interval: 1m
    input_series:
      - {series: 'lastcall_task_throttled{job="shop",instance="a",task="push"}', values: 1x65}
      - {series: 'lastcall_task_partitions_down{job="shop",instance="a",task="push"}', values: 2x65}
      - {series: 'lastcall_task_paused{job="shop",instance="a",task="push"}', values: 1x65}
      - {series: 'lastcall_reload_failed{job="shop",instance="a"}', values: 1x65}
    alert_rule_test:
      - {alertname: LastcallNearlyAllFail, eval_time: 9m, exp_alerts: []}
      - alertname: LastcallNearlyAllFail
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: shop, task: push, severity: warning}
            exp_annotations:
              summary: "Nearly every attempt of push fails"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#slow-but-not-stalled
      - {alertname: LastcallPartitionsDown, eval_time: 29m, exp_alerts: []}
      - alertname: LastcallPartitionsDown
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: shop, task: push, severity: info}
            exp_annotations:
              summary: "Some of the receivers of push are down"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#destination
      - {alertname: LastcallLeftPaused, eval_time: 59m, exp_alerts: []}
      - alertname: LastcallLeftPaused
        eval_time: 61m
        exp_alerts:
          - exp_labels: {job: shop, task: push, severity: warning}
            exp_annotations:
              summary: "push has been paused for an hour"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-task-was-left-paused
      - {alertname: LastcallReloadFailed, eval_time: 4m, exp_alerts: []}
      - alertname: LastcallReloadFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations:
              summary: "lastcall on a refused its new config"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-reload-failed

  - name: Dropped log lines fire for ten minutes
    interval: 1m
    input_series:
      - {series: 'lastcall_log_dropped_lines_total{job="shop",instance="a"}', values: 0 0 40x20}
    alert_rule_test:
      - {alertname: LastcallLogBlocked, eval_time: 1m, exp_alerts: []}
      - alertname: LastcallLogBlocked
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations:
              summary: "lastcall on a is dropping log lines"
              runbook_url: https://github.com/lastcall/lastcall/blob/main/docs/on-call.md#a-blocked-log
      - {alertname: LastcallLogBlocked, eval_time: 15m, exp_alerts: []}
