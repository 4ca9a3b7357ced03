# Each case has a series that must fire, and a near miss that must not.
rule_files: [../../tools/prometheus/alerts.yml]
tests:
  - name: failures past one in a hundred fire
    interval: 1m
    input_series:
      - {series: 'ackline_messages_confirmed_total{producer="sick",outcome="acked"}', values: 0+980x20}
      - {series: 'ackline_messages_confirmed_total{producer="sick",outcome="failed"}', values: 0+8x20}
      - {series: 'ackline_messages_confirmed_total{producer="sick",outcome="unknown"}', values: 0+8x20}
      - {series: 'ackline_messages_confirmed_total{producer="well",outcome="acked"}', values: 0+995x20}
      - {series: 'ackline_messages_confirmed_total{producer="well",outcome="failed"}', values: 0+5x20}
      - {series: 'ackline_messages_confirmed_total{producer="idle",outcome="failed"}', values: 7+0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: AcklineDeliveriesFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: AcklineDeliveriesFailing
        exp_alerts:
          - exp_labels: {producer: sick, severity: critical}
            exp_annotations: {summary: Over 1% of the messages of sick are not acked.}

  - name: a producer that stays down fires, and a reconnection does not
    interval: 1m
    input_series:
      - {series: 'ackline_producer_up{producer="down"}', values: 1+0x4 0+0x10}
      - {series: 'ackline_producer_up{producer="back"}', values: 1+0x8 0+0x1 1+0x5}
    alert_rule_test:
      - eval_time: 10m
        alertname: AcklineProducerDown
        exp_alerts:
          - exp_labels: {producer: down, severity: critical}
            exp_annotations: {summary: 'The broker of down is down, or is blocking it.'}

  - name: a ring that stays full fires, and one burst does not
    interval: 1m
    input_series:
      - {series: 'ackline_messages_refused_total{producer="slow",cause="full"}', values: 0+3x20}
      - {series: 'ackline_messages_refused_total{producer="slow",cause="invalid"}', values: 0+3x20}
      - {series: 'ackline_messages_refused_total{producer="burst",cause="full"}', values: 0+0x8 900+0x11}
    alert_rule_test:
      - eval_time: 10m
        alertname: AcklineRingFull
        exp_alerts:
          - exp_labels: {producer: slow, cause: full, severity: warning}
            exp_annotations: {summary: Sends to slow keep finding no room.}

  - name: a circuit that fails its probes fires, and an idle half-open one does not
    interval: 1m
    input_series:
      - {series: 'ackline_breaker_state{producer="p",topic="dead"}', values: 2 1 2 2 1 2 1 2 2 1 2}
      - {series: 'ackline_breaker_state{producer="p",topic="idle"}', values: 2 1+0x9}
    alert_rule_test:
      - eval_time: 9m
        alertname: AcklineCircuitOpen
        exp_alerts:
          - exp_labels: {producer: p, topic: dead, severity: warning}
            exp_annotations: {summary: The circuit of dead on p keeps opening.}

  - name: an old backlog and stuck rows fire
    interval: 1m
    input_series:
      - {series: 'ackline_outbox_oldest_pending_age_seconds{destination="late"}', values: 0+60x20}
      - {series: 'ackline_outbox_oldest_pending_age_seconds{destination="busy"}', values: 290+0x20}
      - {series: 'ackline_outbox_failed_rows{destination="late"}', values: 0+0x20}
      - {series: 'ackline_outbox_held_rows{destination="late"}', values: 1+0x20}
      - {series: 'ackline_outbox_failed_rows{destination="busy"}', values: 0+0x20}
      - {series: 'ackline_outbox_held_rows{destination="busy"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 12m
        alertname: AcklineOutboxBacklogOld
        exp_alerts:
          - exp_labels: {destination: late, severity: critical}
            exp_annotations: {summary: A record for late has been pending for over five minutes.}
      - eval_time: 12m
        alertname: AcklineOutboxRowsStuck
        exp_alerts:
          - exp_labels: {destination: late, severity: warning}
            exp_annotations: {summary: "Rows for late are failed or held, and may block their keys."}

  - name: an absent backlog fires, and an empty one does not
    interval: 1m
    input_series:
      - {series: 'ackline_outbox_partitions{instance="cut-off"}', values: 0+0x20}
      - {series: 'ackline_outbox_pending_rows{instance="cut-off",destination="d"}', values: 4 4 stale}
      - {series: 'ackline_outbox_partitions{instance="empty"}', values: 256+0x20}
      - {series: 'ackline_outbox_pending_rows{instance="empty",destination="d"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: AcklineOutboxUnreadable
        exp_alerts:
          - exp_labels: {instance: cut-off, severity: critical}
            exp_annotations: {summary: The outbox's store cannot be read.}

  - name: steady span loss fires, and old loss does not
    interval: 1m
    input_series:
      - {series: 'ackline_spans_dropped_total{instance="losing"}', values: 0+1x30}
      - {series: 'ackline_spans_dropped_total{instance="lost"}', values: 500+0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: AcklineSpansDropped
        exp_alerts:
          - exp_labels: {instance: losing, severity: info}
            exp_annotations: {summary: The trace exporter keeps dropping spans.}
