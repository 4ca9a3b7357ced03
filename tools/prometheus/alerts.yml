# Alert rules for Ackline's metrics. Name this file under rule_files in prometheus.yml.
groups:
  - name: ackline
    rules:
      - alert: AcklineDeliveriesFailing
        expr: |
          sum without (outcome) (rate(ackline_messages_confirmed_total{outcome!="acked"}[5m]))
            / sum without (outcome) (rate(ackline_messages_confirmed_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of the messages of {{ $labels.producer }} are not acked.

      - alert: AcklineProducerDown
        expr: ackline_producer_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The broker of {{ $labels.producer }} is down, or is blocking it.

      - alert: AcklineRingFull
        expr: rate(ackline_messages_refused_total{cause="full"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sends to {{ $labels.producer }} keep finding no room.

      # A circuit stays half-open until something is sent, so only an open one shows an outage.
      - alert: AcklineCircuitOpen
        expr: max_over_time(ackline_breaker_state[2m]) == 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The circuit of {{ $labels.topic }} on {{ $labels.producer }} keeps opening.

      # A record that is scheduled for later ages too: raise the limit past your longest delay.
      - alert: AcklineOutboxBacklogOld
        expr: ackline_outbox_oldest_pending_age_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A record for {{ $labels.destination }} has been pending for over five minutes.

      - alert: AcklineOutboxRowsStuck
        expr: ackline_outbox_failed_rows + ackline_outbox_held_rows > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Rows for {{ $labels.destination }} are failed or held, and may block their keys.

      # The backlog is absent while the store cannot be read, which silences the two rules above.
      - alert: AcklineOutboxUnreadable
        expr: ackline_outbox_partitions unless ignoring (destination) ackline_outbox_pending_rows
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The outbox's store cannot be read.

      - alert: AcklineSpansDropped
        expr: rate(ackline_spans_dropped_total[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The trace exporter keeps dropping spans.
