# Example Prometheus rules. docs/monitoring.md describes the metrics, and docs/runbook.md what to do.
# Problems, reversals and webhooks are read from the shared store, so every node reports the same values: use max().
groups:
  - name: autorizador
    rules:
      - alert: AutorizadorDown
        expr: up{job="autorizador"} == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} does not respond to scrapes."

      - alert: AutorizadorStoreDown
        expr: autorizador_store_writable == 0 or autorizador_store_readable == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot use its store. Check the disk or the database."

      # A host that initiates its connections may connect to only one node, which is no problem.
      - alert: AutorizadorLinkDown
        expr: autorizador_link_up == 0 unless on () (max(autorizador_problems{condition="link_down"}) == 0)
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} has no connection to {{ $labels.issuer }}."

      - alert: AutorizadorLinkPartlyUp
        expr: autorizador_link_connections > 0 < autorizador_link_connections_configured
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} lacks some of its connections to {{ $labels.issuer }}."

      - alert: AutorizadorCircuitOpen
        expr: autorizador_circuit_open == 1
        for: 30s
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.issuer }} is connected but does not respond to payments."

      - alert: AutorizadorPaymentsFailing
        expr: autorizador_issuer_degraded{condition="payments_failing"} == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Most payments to {{ $labels.issuer }} time out or get 91."

      - alert: AutorizadorReversalsFailing
        expr: autorizador_issuer_degraded{condition=~"reversals_failing|reversal_backlog"} == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.issuer }} is not accepting reversals ({{ $labels.condition }}). Run: autorizador status"

      - alert: AutorizadorLinkSaturated
        expr: autorizador_issuer_degraded{condition="saturated"} == 1
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "The link to {{ $labels.issuer }} is saturated and rejects payments."

      - alert: AutorizadorMacUnavailable
        expr: autorizador_issuer_degraded{condition="mac_unavailable"} == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "No MAC can be generated for {{ $labels.issuer }}. Run: autorizador status"

      - alert: AutorizadorIssuerDegraded
        expr: autorizador_issuer_degraded{condition=~"payments_slow|unmatched_flood"} == 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.issuer }} is degraded ({{ $labels.condition }}). Run: autorizador status"

      - alert: AutorizadorManyFailures
        expr: |
          sum by (issuer) (rate(autorizador_operations_total{result=~"INDETERMINADA|NO_ENVIADA"}[5m]))
            / sum by (issuer) (rate(autorizador_operations_total[5m])) > 0.05
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.issuer }} are indeterminate or not sent."

      - alert: AutorizadorSlow
        expr: histogram_quantile(0.99, sum by (issuer, le) (rate(autorizador_latency_seconds_bucket[5m]))) > 1.5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "One request in a hundred to {{ $labels.issuer }} takes over 1.5 s."

      - alert: AutorizadorDiscrepancy
        expr: max(autorizador_discrepancies) > 0
        labels: { severity: page }
        annotations:
          summary: "{{ $value }} in DISCREPANCIA. Run: autorizador reversal list"

      # After 15 minutes, or three days if the reversal waits for a statement.
      - alert: AutorizadorOldDebt
        expr: max(autorizador_problems{condition="reversal_overdue"}) > 0
        labels: { severity: page }
        annotations:
          summary: "A reversal is overdue. Run: autorizador reversal list"

      - alert: AutorizadorNoticesStuck
        expr: max by (client) (autorizador_oldest_notice_age_seconds) > 900
        labels: { severity: ticket }
        annotations:
          summary: "Webhooks to {{ $labels.client }} are not being delivered. Check the client's webhook URL."

      - alert: AutorizadorCertificateExpiring
        expr: min by (setting, subject) (autorizador_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: ticket }
        annotations:
          summary: "The certificate in {{ $labels.setting }} expires in {{ $value | humanizeDuration }}."

      # A node without a heartbeat is reported for five minutes, and then assumed to be replaced.
      - alert: AutorizadorHeartbeatMissing
        expr: max(autorizador_problems{condition="heartbeat_missing"}) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "A node has stopped writing to the store. Run: autorizador status"

      - alert: AutorizadorMasterKeyMissing
        expr: max(autorizador_problems{condition="master_key_missing"}) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "A node lacks the new master key. Run: autorizador status"

      - alert: AutorizadorIssuerNotLoaded
        expr: max(autorizador_problems{condition="issuer_not_loaded"}) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The nodes have different issuers. Run: autorizador reload"

      - alert: AutorizadorIssuerNotConfigured
        expr: max(autorizador_problems{condition="issuer_not_configured"}) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Reversals are pending for an issuer that is not configured. Run: autorizador status"

      - alert: AutorizadorSettlementOverdue
        expr: max(autorizador_problems{condition="settlement_overdue"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A closed batch has no settlement response. Run: autorizador status"

      - alert: AutorizadorBatchOutOfBalance
        expr: max(autorizador_problems{condition="batch_out_of_balance"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A batch's totals differ from the host's. Run: autorizador status"

      - alert: AutorizadorReversalNotInTotals
        expr: max(autorizador_problems{condition="reversal_not_in_totals"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "The reversal of an authorization needs a statement, since totals cannot confirm it. Run: autorizador status"

      - alert: AutorizadorCompletionFailed
        expr: max(autorizador_problems{condition="completion_failed"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A purchase's completion was declined or has no response. Run: autorizador status"

      - alert: AutorizadorStatementLate
        expr: max(autorizador_problems{condition="statement_late"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "An issuer's statement has not arrived. Run: autorizador status"

      - alert: AutorizadorStatementGap
        expr: max(autorizador_problems{condition="statement_gap"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "No statement covers a period between two applied ones. Run: autorizador statement list"

      - alert: AutorizadorStatementRejected
        expr: max(autorizador_problems{condition="statement_rejected"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A file in a watched statement directory was rejected. Run: autorizador status"

      - alert: AutorizadorCasesOpen
        expr: max(autorizador_problems{condition="cases_open"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "A statement differs from the store. Run: autorizador case list"

      - alert: AutorizadorDataLossUnreconciled
        expr: max(autorizador_problems{condition="data_loss_unreconciled"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "The period that a restore lost is not reconciled. Run: autorizador status"

      - alert: AutorizadorContradictoryResponse
        expr: max(autorizador_problems{condition="contradictory_response"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: "An issuer sent two different responses to one request. Run: autorizador review list"
