# Alert rules for `latmap record --metrics`; docs/prometheus.md describes the metrics.
# They expect a scrape job named latmap. Set the limits to suit your service.
groups:
  - name: latmap-service
    rules:
      # Where latmap cannot tell the headroom itself, it may still know an upper bound.
      - alert: LowHeadroom
        expr: |
          quantile_over_time(0.5, latmap_headroom_ratio[5m]) < 1.25
            or quantile_over_time(0.5, latmap_headroom_high_ratio[5m]) < 1.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} saturates at {{ $value | humanize }} times its load"
          description: "To see the limit, run: latmap report --from -15m WORKDIR"

      - alert: SlowRequests
        expr: |
          histogram_quantile(0.99, rate(latmap_request_duration_seconds_bucket[5m])) > 0.25
            and rate(latmap_request_duration_seconds_count[5m]) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "p99 of {{ $labels.listener }} on {{ $labels.instance }} is {{ $value | humanizeDuration }}"
          description: "To see why, run: latmap render --from -15m --slower-than p99 WORKDIR > tail.svg"

      # A service that is nearly idle waits long for each moment that it runs, and loses little by it.
      - alert: WaitingForCpu
        expr: |
          rate(latmap_thread_seconds_total{state="runnable"}[5m])
              / ignoring (state) rate(latmap_thread_seconds_total{state="running"}[5m]) > 0.5
            and ignoring (state) rate(latmap_thread_seconds_total{state="runnable"}[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} waits {{ $value | humanize }} s for a CPU for each second on one"
          description: "To see whether a quota or other processes are the cause, run: latmap report --from -15m WORKDIR"

  - name: latmap-recorder
    rules:
      - alert: RecorderDown
        expr: up{job="latmap"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "latmap on {{ $labels.instance }} does not answer"

      # It still answers when its disk, or the reader of its output, holds it up.
      - alert: RecorderStuck
        expr: rate(latmap_recorded_seconds_total[5m]) < 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "latmap on {{ $labels.instance }} has stopped making progress"

      - alert: RecorderLosingData
        expr: |
          rate(latmap_lost_seconds_total[10m])
            / sum without (state) (rate(latmap_thread_seconds_total[10m])) > 0.001
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "latmap on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of the time"
          description: "Leave it a free CPU, or give it --overhead or a lower -F."

      - alert: RecorderCostsTooMuch
        expr: latmap_overhead_ratio > 0.03
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "latmap on {{ $labels.instance }} has cost {{ $value | humanizePercentage }} so far"
          description: "Give it --overhead 1, or --no-requests."

      - alert: RecorderUsesMuchMemory
        expr: process_resident_memory_bytes{job="latmap"} > 500e6
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "latmap on {{ $labels.instance }} takes {{ $value | humanize }}B of memory"
