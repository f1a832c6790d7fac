# Prometheus alert rules for the hub's /metrics. docs/hub.md shows the scrape job, which is named glocal.
groups:
  - name: glocal
    rules:
      - alert: GlocalWearerNotCued
        expr: glocal_attention_since_timestamp_seconds{no_cue="true"}
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.gateway }} may be getting no cue ({{ $labels.kind }})"
          description: "glocal-hub status says what to do."

      - alert: GlocalGatewayNeedsVisit
        expr: glocal_attention_since_timestamp_seconds{no_cue="false"}
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.gateway }} needs attention ({{ $labels.kind }})"
          description: "glocal-hub status says what to do."

      - alert: GlocalHubCutOff
        expr: glocal_broker_connected == 0 or up{job="glocal"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The hub is down or cannot reach its broker, so no wearer is being watched"
