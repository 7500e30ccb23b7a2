# Prometheus rules. They name no job, and hold for any number of replicas and shards.
groups:
  - name: sublet
    rules:
      - alert: SubletDown
        expr: absent(sublet_patrol_duration_seconds_count)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Sublet is being scraped.
          description: Tenants' pods run on, but no change is synced, and their tokens are not renewed.
      - alert: SubletConfigBroken
        expr: min(sublet_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sublet's config is broken.
          description: The last good one is running, but no replica could start. `sublet status` has the error.
      - alert: SubletSecretsRefused
        expr: max(sublet_discovery_refused_secrets) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A labelled kubeconfig Secret describes no usable pair.
          description: That tenant is not served, or is served as it was before. `sublet status` names the Secret.
      - alert: SubletPairHeld
        expr: max by (pair) (sublet_pair_state{state="held"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The pair {{ $labels.pair }} is held.
          description: Its two clusters do not belong together. Mend the kubeconfig, or use `sublet adopt` or `sublet purge`.
      - alert: SubletPairNotSyncing
        expr: max by (pair) (sublet_pair_state{state=~"syncing|paused|held|asleep|waking"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica syncs the pair {{ $labels.pair }}.
          description: A cluster cannot be read, or no replica has the pair's Lease. `sublet check` says which.
      - alert: SubletWritesFailing
        expr: |
          sum by (pair) (rate(sublet_sync_total{result="retried"}[10m]))
            / sum by (pair) (rate(sublet_sync_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most writes of the pair {{ $labels.pair }} fail.
          description: The log and the tenant's SyncFailing Events have the errors.
      - alert: SubletBacklog
        expr: sum by (pair) (sublet_queue_depth) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1,000 items of the pair {{ $labels.pair }} wait for a worker.
          description: Raise its weight or the request rates, or look for a slow API server or a flood of changes.
      - alert: SubletPatrolsFailing
        expr: |
          sum by (pair) (increase(sublet_patrol_runs_total{result="failed"}[15m])) > 0
            unless sum by (pair) (increase(sublet_patrol_runs_total{result="ok"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Every patrol of the pair {{ $labels.pair }} fails.
          description: What its watches miss is not repaired. `sublet patrol --dry-run` shows the error.
      - alert: SubletRepairsRecur
        expr: sum by (pair, kind) (increase(sublet_patrol_repairs_total[10m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Patrols keep repairing the kind {{ $labels.kind }} of the pair {{ $labels.pair }}.
          description: Something undoes Sublet's writes. `sublet patrol --dry-run` names the objects.
      - alert: SubletCopiesHeld
        expr: max by (pair, kind) (sublet_patrol_findings{finding="held"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The pair {{ $labels.pair }} has held copies of the kind {{ $labels.kind }}.
          description: Their originals vanished. They are kept until `sublet adopt` or `sublet purge`.
      - alert: SubletCopiesUnpaired
        expr: max by (super, key) (sublet_unpaired_namespaces) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The super {{ $labels.super }} has copies with the key {{ $labels.key }}, which no pair has.
          description: A removed or renamed pair's pods run on. Bring it back, or use `sublet purge`.
      - alert: SubletCopiesExposed
        expr: max by (pair) (sublet_exposed_copies) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Copies of the pair {{ $labels.pair }} have more than its settings allow.
          description: Super refuses to narrow them, and no pod starts beside them. `sublet status` says why.
      - alert: SubletQuotaNearlyFull
        expr: max by (pair, resource) (sublet_quota_used / (sublet_quota_limit > 0)) >= 0.9
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The pair {{ $labels.pair }} uses 90% or more of its quota on {{ $labels.resource }}.
          description: What does not fit gets no copy. `sublet status` has the figures.
      - alert: SubletCertificateExpiring
        expr: min by (pair) (sublet_certificate_expiry_timestamp_seconds > 0) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate of the tenant {{ $labels.pair }} expires within 30 days.
          description: Its chart's CronJob has not renewed it, or it is a CA's. Read the log of that Job.
      - alert: SubletBackupFailing
        expr: |
          max by (pair) (sublet_backup_period_seconds > 0)
            unless max by (pair) (sublet_backup_last_success_timestamp_seconds)
              + max by (pair) (sublet_backup_period_seconds) + 300 > time()
            unless max by (pair) (sublet_pair_state{state="asleep"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The tenant {{ $labels.pair }} has missed a backup.
          description: The log of its pod's container `backup` has the error.
      - alert: SubletGatewayFailing
        expr: |
          sum by (pair, api) (rate(sublet_gateway_requests_total{code=~"5.."}[10m]))
            / sum by (pair, api) (rate(sublet_gateway_requests_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most calls of the pair {{ $labels.pair }} to the {{ $labels.api }} API fail.
          description: Logs and exec need super's kubelets, and resource metrics its metrics server.
  - name: sublet-sleep
    rules:
      - alert: SubletWakeStuck
        expr: max by (pair) (sublet_pair_state{state="waking"}) == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The tenant {{ $labels.pair }} does not wake.
          description: Its control plane does not become ready, or it still waits for its turn. `sublet status` says which.
      - alert: SubletDoorDown
        expr: absent(sublet_door_pairs) and on () count(last_over_time(sublet_door_pairs[1d]) > 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Sublet's door is being scraped.
          description: Nobody reaches the API server of a tenant that may sleep.
  - name: sublet-dns
    rules:
      # DNS is optional, so it is missed only if it was there.
      - alert: SubletDnsDown
        expr: absent(sublet_dns_current) and on () count(last_over_time(sublet_dns_current[1d]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Sublet's DNS is being scraped.
          description: Tenants' pods resolve no name.
      - alert: SubletDnsStale
        expr: sublet_dns_current == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The DNS replica {{ $labels.instance }} cannot watch super.
          description: It answers from what it last saw, and does not know new pods.
      - alert: SubletDnsFailing
        expr: |
          sum(rate(sublet_dns_queries_total{result=~"upstream_failed|unknown_asker|over_limit"}[5m]))
            / sum(rate(sublet_dns_queries_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of DNS queries fail.
          description: The label `result` says why. `unknown_asker` means that the network hides pods' addresses.
