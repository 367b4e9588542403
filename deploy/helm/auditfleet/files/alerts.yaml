groups:
  - name: auditfleet
    rules:
      - alert: AuditfleetHasNoLeader
        expr: max(auditfleet_leader_up) == 0 or absent(auditfleet_leader_up)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No coordinator leads, or none is scraped. Look at /readyz and the coordinators' logs."}
      - alert: AuditfleetCatalogFails
        expr: min(auditfleet_state_ok) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A coordinator cannot read the database."}
      - alert: AuditfleetHasNoWorkers
        expr: max(auditfleet_workers) == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "No worker is connected. A worker's last log line says why it stopped."}
      - alert: AuditfleetWorkerHasNoSandbox
        expr: max(auditfleet_workers_without_sandbox) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A worker can confirm nothing. `coordinator doctor --server URL` names it."}
      - alert: AuditfleetQueueIsOld
        expr: max(auditfleet_queue_oldest_age_seconds) > 3600
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A task has waited an hour for a worker. Add workers, unless calls are waiting for a provider too."}
      - alert: AuditfleetProviderBlocksAccount
        expr: max(auditfleet_holds{kind="policy_block"}) > 0
        labels: {severity: critical}
        annotations: {summary: "A provider has blocked an account under its usage policy. Its calls stop until a person lifts the hold."}
      - alert: AuditfleetIsPaused
        expr: max(auditfleet_holds{kind="fleet_paused"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "The fleet is still paused. `coordinator fleet resume` continues it."}
      - alert: AuditfleetWorkIsParked
        expr: max(auditfleet_tasks{state="parked"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "Tasks have waited six hours for a provider's usage window, spend cap or outage."}
      - alert: AuditfleetCallsFail
        expr: sum by (model) (rate(auditfleet_model_calls_total{outcome!="ok"}[15m])) / sum by (model) (rate(auditfleet_model_calls_total[15m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of the calls to {{ $labels.model }} fail."}
      - alert: AuditfleetCacheIsCold
        expr: sum by (model) (increase(auditfleet_tokens_total{kind="cache_read"}[1h])) < 0.1 * (sum by (model) (increase(auditfleet_tokens_total{kind!="output"}[1h])) > 1e7)
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.model }} reads little from the prompt cache, so input costs several times what it should."}
      - alert: AuditfleetQuotaIsNearlyUsed
        expr: max by (team, per, resource) (auditfleet_quota_used{resource!="agents"} / auditfleet_quota_limit) > 0.9
        labels: {severity: info}
        annotations: {summary: "{{ or $labels.team \"The organisation\" }} has used over 90% of its {{ $labels.resource }} for the {{ $labels.per }}."}
      - alert: AuditfleetReloadFailed
        expr: min(auditfleet_config_reload_ok) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The configuration was refused, and a restart would fail on it. The log has the line and the cause."}
