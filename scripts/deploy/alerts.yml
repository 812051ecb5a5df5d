# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
groups:
  - name: gputrace
    rules:
      - alert: GpuMemoryFault
        # increase() misses what came before a series' first scrape, or its first after a restart.
        expr: >-
          increase(gputrace_vm_faults_total[10m]) > 0
          or (gputrace_vm_faults_total and on (job, instance, gpu_id)
            time() - gputrace_last_incident_timestamp_seconds{kind="vm-fault"} < 600)
        labels: {severity: warning}
        annotations:
          summary: >-
            Memory fault on GPU {{ $labels.gpu_id }} of {{ $labels.hostname }}:
            see gputrace incidents

      - alert: GpuNodeNeedsDraining
        expr: >-
          increase(gputrace_incidents_total{verdict="node"}[1h]) > 0
          or (gputrace_incidents_total and on (job, instance, kind, verdict)
            time() - gputrace_last_incident_timestamp_seconds{verdict="node"} < 3600)
        labels: {severity: critical}
        annotations:
          summary: >-
            Drain {{ $labels.hostname }}: its driver or hardware caused a {{ $labels.kind }}

      - alert: GpuReset
        expr: increase(gputrace_resets_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            GPU {{ $labels.gpu_id }} of {{ $labels.hostname }} was reset: see gputrace incidents

      - alert: GpuQueueStalled
        expr: gputrace_stalled_queues > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Work is stuck on GPU {{ $labels.gpu_id }} of {{ $labels.hostname }}: see gputrace top

      - alert: GputraceDroppingEvents
        expr: increase(gputrace_events_dropped_total[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.hostname }} is losing events: raise --ring-size, or use --level faults

      - alert: GputraceProbeDetached
        # Many drivers lack some probes for good, so the lesser ones count only if they were there.
        # Faults are still seen without stacks, and any user can have an unreadable library.
        expr: >-
          gputrace_probe_attached{probe!~"driver: .*|stacks|libraries"} == 0
          or gputrace_probe_attached{probe="driver: fault interrupts"} == 0
          or (gputrace_probe_attached == 0 and max_over_time(gputrace_probe_attached[1d]) == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.hostname }} cannot see {{ $labels.probe }}: run gputrace doctor

      - alert: GputraceDiskFull
        expr: gputrace_disk_usable == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.hostname }} cannot keep incidents: make room in its state directory

      - alert: GputraceDown
        # Under any other job name, a target is known by what it has served.
        expr: >-
          up{job="gputrace"} == 0
          or (up == 0 and on (job, instance) last_over_time(gputrace_build_info[1d]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            gputraced at {{ $labels.instance }} does not answer: see its log
