# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# For `promtool test rules`: which alerts fire, and when, for made-up series.
rule_files: [../../scripts/deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a fault fires at once, also on a GPU that is new, and an old one does not
    interval: 1m
    input_series:
      - {series: 'gputrace_vm_faults_total{hostname="a",gpu_id="0"}', values: 0x4 1x25}
      - {series: 'gputrace_vm_faults_total{hostname="a",gpu_id="1"}', values: _x5 1x25}
      - series: 'gputrace_last_incident_timestamp_seconds{gpu_id="1",kind="vm-fault",job_id="7"}'
        values: _x5 290x25
      - {series: 'gputrace_vm_faults_total{hostname="a",gpu_id="2"}', values: 7x30}
      - series: 'gputrace_last_incident_timestamp_seconds{gpu_id="2",kind="vm-fault"}'
        values: -900x30
      - {series: 'gputrace_vm_faults_total{hostname="a",gpu_id="3"}', values: _x5 0x25}
      - series: 'gputrace_last_incident_timestamp_seconds{gpu_id="3",kind="hang"}'
        values: _x5 290x25
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuMemoryFault}
      - eval_time: 5m
        alertname: GpuMemoryFault
        exp_alerts:
          - exp_labels: {severity: warning, hostname: a, gpu_id: "0"}
            exp_annotations: {summary: "Memory fault on GPU 0 of a: see gputrace incidents"}
          - exp_labels: {severity: warning, hostname: a, gpu_id: "1"}
            exp_annotations: {summary: "Memory fault on GPU 1 of a: see gputrace incidents"}
      - {eval_time: 20m, alertname: GpuMemoryFault}

  - name: a restart and a new fault between two scrapes leave the count as it was, and still fire
    interval: 1m
    input_series:
      - {series: 'gputrace_vm_faults_total{instance="a",gpu_id="0"}', values: 1x30}
      - {series: 'gputrace_vm_faults_total{instance="b",gpu_id="0"}', values: 1x30}
      - series: 'gputrace_incidents_total{instance="b",kind="vm-fault",verdict="node"}'
        values: 1x30
      - series: >-
          gputrace_last_incident_timestamp_seconds{
          instance="b",gpu_id="0",kind="vm-fault",verdict="node"}
        values: _x15 890x15
    promql_expr_test:
      - {expr: ALERTS, eval_time: 14m}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GpuMemoryFault",instance="b"}', value: 1}
          - {labels: '{alertname="GpuNodeNeedsDraining",instance="b"}', value: 1}

  - name: only the node's own failures drain it
    interval: 1m
    input_series:
      - series: 'gputrace_incidents_total{hostname="a",kind="vm-fault",verdict="application"}'
        values: 0+1x9
      - series: 'gputrace_incidents_total{hostname="a",kind="hang",verdict="unknown"}'
        values: 0+1x9
      - series: 'gputrace_incidents_total{hostname="b",kind="reset",verdict="node"}'
        values: 0 0 1x7
    alert_rule_test:
      - eval_time: 5m
        alertname: GpuNodeNeedsDraining
        exp_alerts:
          - exp_labels: {severity: critical, hostname: b, kind: reset, verdict: node}
            exp_annotations: {summary: "Drain b: its driver or hardware caused a reset"}

  - name: each other alert fires for the sick node b, and not for a
    interval: 1m
    input_series:
      - {series: 'gputrace_resets_total{hostname="a"}', values: 3x10 0x10}
      - {series: 'gputrace_resets_total{hostname="b"}', values: 0x10 1x10}
      - {series: 'gputrace_stalled_queues{hostname="a"}', values: 0x12 1x8}
      - {series: 'gputrace_stalled_queues{hostname="b"}', values: 2x20}
      - {series: 'gputrace_events_dropped_total{hostname="a"}', values: 9x20}
      - {series: 'gputrace_events_dropped_total{hostname="b"}', values: 0+5x20}
      - {series: 'gputrace_disk_usable{hostname="a"}', values: 1x20}
      - {series: 'gputrace_disk_usable{hostname="b"}', values: 0x20}
      - {series: 'gputrace_probe_attached{hostname="a",probe="driver: poison"}', values: 0x20}
      - series: 'gputrace_probe_attached{hostname="a",probe="driver: fault interrupts"}'
        values: 1x20
      - {series: 'gputrace_probe_attached{hostname="a",probe="stacks"}', values: 0x20}
      - {series: 'gputrace_probe_attached{hostname="b",probe="driver: poison"}', values: 1 0x20}
      - series: 'gputrace_probe_attached{hostname="b",probe="driver: fault interrupts"}'
        values: 0x20
      - {series: 'gputrace_probe_attached{hostname="b",probe="ioctl"}', values: 0x20}
      - {series: 'up{hostname="a",job="other",instance="a"}', values: 0x20}
      - {series: 'up{hostname="b",job="gputrace",instance="b"}', values: 0x20}
      - {series: 'up{hostname="b",job="pods",instance="b"}', values: 1 0x20}
      - {series: 'gputrace_build_info{hostname="b",job="pods",instance="b"}', values: 1 stale}
    promql_expr_test:
      - expr: count by (alertname, hostname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="GpuReset",hostname="b"}', value: 1}
          - {labels: '{alertname="GpuQueueStalled",hostname="b"}', value: 1}
          - {labels: '{alertname="GputraceDroppingEvents",hostname="b"}', value: 1}
          - {labels: '{alertname="GputraceDiskFull",hostname="b"}', value: 1}
          - {labels: '{alertname="GputraceProbeDetached",hostname="b"}', value: 3}
          - {labels: '{alertname="GputraceDown",hostname="b"}', value: 2}
