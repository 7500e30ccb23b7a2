# For `promtool test rules`. Each alert fires for one case, and not for its harmless neighbours.
rule_files: [charts/sublet/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: the last replica goes
    interval: 1m
    input_series:
      - {series: 'sublet_patrol_duration_seconds_count{instance="a"}', values: 0x5 stale}
      - {series: 'sublet_patrol_duration_seconds_count{instance="b"}', values: 0x20 stale}
    alert_rule_test:
      - {alertname: SubletDown, eval_time: 24m}
      - {alertname: SubletDnsDown, eval_time: 24m}
      - alertname: SubletDown
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Sublet is being scraped.
              description: Tenants' pods run on, but no change is synced, and their tokens are not renewed.

  - name: states, with a standby and a failover
    interval: 1m
    input_series:
      - {series: 'sublet_pair_state{pair="moved", instance="a", state="syncing"}', values: 1x2 0x30}
      - {series: 'sublet_pair_state{pair="moved", instance="b", state="syncing"}', values: 0x3 1x30}
      - {series: 'sublet_pair_state{pair="moved", instance="b", state="held"}', values: 0x30}
      - {series: 'sublet_pair_state{pair="paused", instance="a", state="syncing"}', values: 0x30}
      - {series: 'sublet_pair_state{pair="paused", instance="a", state="paused"}', values: 1x30}
      - {series: 'sublet_pair_state{pair="wiped", instance="a", state="syncing"}', values: 0x30}
      - {series: 'sublet_pair_state{pair="wiped", instance="a", state="held"}', values: 1x30}
      - {series: 'sublet_pair_state{pair="wiped", instance="b", state="held"}', values: 0x30}
      - {series: 'sublet_pair_state{pair="down", instance="a", state="syncing"}', values: 0x30}
      - {series: 'sublet_pair_state{pair="down", instance="a", state="unreachable"}', values: 1x30}
      - {series: 'sublet_pair_state{pair="down", instance="b", state="standby"}', values: 1x30}
    alert_rule_test:
      - {alertname: SubletPairHeld, eval_time: 1m}
      - alertname: SubletPairHeld
        eval_time: 3m
        exp_alerts:
          - exp_labels: {pair: wiped, severity: critical}
            exp_annotations:
              summary: The pair wiped is held.
              description: Its two clusters do not belong together. Mend the kubeconfig, or use `sublet adopt` or `sublet purge`.
      - {alertname: SubletPairNotSyncing, eval_time: 9m}
      - alertname: SubletPairNotSyncing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: down, severity: critical}
            exp_annotations:
              summary: No replica syncs the pair down.
              description: A cluster cannot be read, or no replica has the pair's Lease. `sublet check` says which.

  - name: retries, conflicts and refusals
    interval: 1m
    input_series:
      - {series: 'sublet_sync_total{pair="failing", result="retried"}', values: 0+9x30}
      - {series: 'sublet_sync_total{pair="busy", result="retried"}', values: 0+9x30}
      - {series: 'sublet_sync_total{pair="busy", result="ok"}', values: 0+99x30}
      - {series: 'sublet_sync_total{pair="refused", result="dropped"}', values: 0+9x30}
      - {series: 'sublet_sync_total{pair="idle", result="retried"}', values: 5x30}
    alert_rule_test:
      - {alertname: SubletWritesFailing, eval_time: 14m}
      - alertname: SubletWritesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: failing, severity: warning}
            exp_annotations:
              summary: Most writes of the pair failing fail.
              description: The log and the tenant's SyncFailing Events have the errors.

  - name: a burst and a backlog
    interval: 1m
    input_series:
      - {series: 'sublet_queue_depth{pair="burst"}', values: 9000-1000x9 0x20}
      - {series: 'sublet_queue_depth{pair="behind"}', values: 2000x30}
    alert_rule_test:
      - {alertname: SubletBacklog, eval_time: 14m}
      - alertname: SubletBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: behind, severity: warning}
            exp_annotations:
              summary: Over 1,000 items of the pair behind wait for a worker.
              description: Raise its weight or the request rates, or look for a slow API server or a flood of changes.

  - name: patrols that fail always, and now and then
    interval: 1m
    input_series:
      - {series: 'sublet_patrol_runs_total{pair="always", result="failed"}', values: 0+1x30}
      - {series: 'sublet_patrol_runs_total{pair="always", result="ok"}', values: 7x30}
      - {series: 'sublet_patrol_runs_total{pair="sometimes", result="failed"}', values: 0+1x30}
      - {series: 'sublet_patrol_runs_total{pair="sometimes", result="ok"}', values: 0+1x30}
      - {series: 'sublet_patrol_runs_total{pair="down", result="skipped"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: SubletPatrolsFailing, eval_time: 14m}
      - alertname: SubletPatrolsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: always, severity: warning}
            exp_annotations:
              summary: Every patrol of the pair always fails.
              description: What its watches miss is not repaired. `sublet patrol --dry-run` shows the error.

  - name: one repair, and a fight
    interval: 1m
    input_series:
      - {series: 'sublet_patrol_repairs_total{pair="once", kind="Pod"}', values: 0 500x80}
      - {series: 'sublet_patrol_repairs_total{pair="fight", kind="Pod"}', values: 0+1x80}
    alert_rule_test:
      - {alertname: SubletRepairsRecur, eval_time: 59m}
      - alertname: SubletRepairsRecur
        eval_time: 70m
        exp_alerts:
          - exp_labels: {pair: fight, kind: Pod, severity: warning}
            exp_annotations:
              summary: Patrols keep repairing the kind Pod of the pair fight.
              description: Something undoes Sublet's writes. `sublet patrol --dry-run` names the objects.

  - name: held copies
    interval: 1m
    input_series:
      - {series: 'sublet_patrol_findings{pair="acme", kind="Secret", finding="held"}', values: 2x30}
      - {series: 'sublet_patrol_findings{pair="acme", kind="Pod", finding="drift"}', values: 2x30}
      - {series: 'sublet_patrol_findings{pair="globex", kind="Secret", finding="held"}', values: 0x30}
    alert_rule_test:
      - {alertname: SubletCopiesHeld, eval_time: 14m}
      - alertname: SubletCopiesHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: acme, kind: Secret, severity: warning}
            exp_annotations:
              summary: The pair acme has held copies of the kind Secret.
              description: Their originals vanished. They are kept until `sublet adopt` or `sublet purge`.

  - name: a removed pair, seen by two replicas
    interval: 1m
    input_series:
      - {series: 'sublet_unpaired_namespaces{super="main", key="left", instance="a"}', values: 4x80}
      - {series: 'sublet_unpaired_namespaces{super="main", key="left", instance="b"}', values: 4x80}
      - {series: 'sublet_unpaired_namespaces{super="main", key="purged", instance="a"}', values: 4x10 stale}
    alert_rule_test:
      - {alertname: SubletCopiesUnpaired, eval_time: 59m}
      - alertname: SubletCopiesUnpaired
        eval_time: 70m
        exp_alerts:
          - exp_labels: {super: main, key: left, severity: info}
            exp_annotations:
              summary: The super main has copies with the key left, which no pair has.
              description: A removed or renamed pair's pods run on. Bring it back, or use `sublet purge`.

  - name: the gateway's faults, and its callers'
    interval: 1m
    input_series:
      - {series: 'sublet_gateway_requests_total{pair="acme", api="kubelet", code="502"}', values: 0+9x30}
      - {series: 'sublet_gateway_requests_total{pair="acme", api="metrics", code="200"}', values: 0+99x30}
      - {series: 'sublet_gateway_requests_total{pair="globex", api="kubelet", code="403"}', values: 0+9x30}
    alert_rule_test:
      - {alertname: SubletGatewayFailing, eval_time: 14m}
      - alertname: SubletGatewayFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: acme, api: kubelet, severity: warning}
            exp_annotations:
              summary: Most calls of the pair acme to the kubelet API fail.
              description: Logs and exec need super's kubelets, and resource metrics its metrics server.

  - name: DNS loses super, and then goes
    interval: 1m
    input_series:
      - {series: 'sublet_dns_current{instance="a"}', values: 0x10 stale}
      - {series: 'sublet_dns_current{instance="b"}', values: 1x20 stale}
    alert_rule_test:
      - {alertname: SubletDnsStale, eval_time: 4m}
      - alertname: SubletDnsStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The DNS replica a cannot watch super.
              description: It answers from what it last saw, and does not know new pods.
      - {alertname: SubletDnsDown, eval_time: 20m}
      - alertname: SubletDnsDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Sublet's DNS is being scraped.
              description: Tenants' pods resolve no name.

  - name: a few failed queries, and then many
    interval: 1m
    input_series:
      - {series: 'sublet_dns_queries_total{result="answered"}', values: 0+1000x40}
      - {series: 'sublet_dns_queries_total{result="invalid"}', values: 0+500x40}
      - {series: 'sublet_dns_queries_total{result="unknown_asker"}', values: 0+10x19 200+200x20}
    alert_rule_test:
      - {alertname: SubletDnsFailing, eval_time: 20m}
      - alertname: SubletDnsFailing
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 5% of DNS queries fail.
              description: The label `result` says why. `unknown_asker` means that the network hides pods' addresses.

  - name: a mistake that is mended, and one that stays
    interval: 1m
    input_series:
      - {series: 'sublet_config_valid{instance="a"}', values: 0x2 1x10 0x30}
      - {series: 'sublet_config_valid{instance="b"}', values: 1x40}
      - {series: 'sublet_discovery_refused_secrets{instance="a"}', values: 1x2 0x10 1x30}
    alert_rule_test:
      - {alertname: SubletConfigBroken, eval_time: 17m}
      - {alertname: SubletSecretsRefused, eval_time: 27m}
      - alertname: SubletConfigBroken
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Sublet's config is broken.
              description: The last good one is running, but no replica could start. `sublet status` has the error.
      - alertname: SubletSecretsRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A labelled kubeconfig Secret describes no usable pair.
              description: That tenant is not served, or is served as it was before. `sublet status` names the Secret.

  - name: guards
    interval: 1m
    input_series:
      - {series: 'sublet_exposed_copies{pair="brief"}', values: 1x3 0x30}
      - {series: 'sublet_exposed_copies{pair="stuck"}', values: 2x30}
      - {series: 'sublet_quota_limit{pair="full", resource="pods"}', values: 10x30}
      - {series: 'sublet_quota_used{pair="full", resource="pods"}', values: 9x30}
      - {series: 'sublet_quota_limit{pair="full", resource="services.nodeports"}', values: 0x30}
      - {series: 'sublet_quota_used{pair="full", resource="services.nodeports"}', values: 0x30}
      - {series: 'sublet_quota_limit{pair="roomy", resource="pods"}', values: 10x30}
      - {series: 'sublet_quota_used{pair="roomy", resource="pods"}', values: 8x30}
    alert_rule_test:
      - {alertname: SubletCopiesExposed, eval_time: 3m}
      - {alertname: SubletQuotaNearlyFull, eval_time: 14m}
      - alertname: SubletCopiesExposed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {pair: stuck, severity: critical}
            exp_annotations:
              summary: Copies of the pair stuck have more than its settings allow.
              description: Super refuses to narrow them, and no pod starts beside them. `sublet status` says why.
      - alertname: SubletQuotaNearlyFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: full, resource: pods, severity: info}
            exp_annotations:
              summary: The pair full uses 90% or more of its quota on pods.
              description: What does not fit gets no copy. `sublet status` has the figures.

  - name: certificates and backups
    interval: 1m
    input_series:
      - {series: 'sublet_certificate_expiry_timestamp_seconds{pair="soon"}', values: 864000x90}
      - {series: 'sublet_certificate_expiry_timestamp_seconds{pair="later"}', values: 8640000x90}
      - {series: 'sublet_certificate_expiry_timestamp_seconds{pair="unknown"}', values: 0x90}
      - {series: 'sublet_backup_period_seconds{pair="stuck"}', values: 600x90}
      - {series: 'sublet_backup_last_success_timestamp_seconds{pair="stuck"}', values: 60x90}
      - {series: 'sublet_backup_period_seconds{pair="never"}', values: 86400x90}
      - {series: 'sublet_backup_period_seconds{pair="steady"}', values: 600x90}
      - {series: 'sublet_backup_last_success_timestamp_seconds{pair="steady"}', values: 0+60x90}
      - {series: 'sublet_backup_period_seconds{pair="off"}', values: 0x90}
    alert_rule_test:
      - alertname: SubletCertificateExpiring
        eval_time: 70m
        exp_alerts:
          - exp_labels: {pair: soon, severity: warning}
            exp_annotations:
              summary: A certificate of the tenant soon expires within 30 days.
              description: Its chart's CronJob has not renewed it, or it is a CA's. Read the log of that Job.
      - {alertname: SubletBackupFailing, eval_time: 20m}
      - alertname: SubletBackupFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {pair: never, severity: warning}
            exp_annotations:
              summary: The tenant never has missed a backup.
              description: The log of its pod's container `backup` has the error.
          - exp_labels: {pair: stuck, severity: warning}
            exp_annotations:
              summary: The tenant stuck has missed a backup.
              description: The log of its pod's container `backup` has the error.

  - name: sleep
    interval: 1m
    input_series:
      - {series: 'sublet_pair_state{pair="resting", state="syncing"}', values: 0x60}
      - {series: 'sublet_pair_state{pair="resting", state="asleep"}', values: 1x60}
      - {series: 'sublet_backup_period_seconds{pair="resting"}', values: 600x60}
      - {series: 'sublet_pair_state{pair="brisk", state="waking"}', values: 0 1x2 0x60}
      - {series: 'sublet_pair_state{pair="brisk", state="syncing"}', values: 1 0x2 1x60}
      - {series: 'sublet_pair_state{pair="stuck", state="waking"}', values: 1x60}
      - {series: 'sublet_door_pairs{instance="a"}', values: 3x30 stale}
    alert_rule_test:
      - {alertname: SubletPairNotSyncing, eval_time: 50m}
      - {alertname: SubletBackupFailing, eval_time: 50m}
      - {alertname: SubletDoorDown, eval_time: 29m}
      - alertname: SubletWakeStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pair: stuck, severity: critical}
            exp_annotations:
              summary: The tenant stuck does not wake.
              description: Its control plane does not become ready, or it still waits for its turn. `sublet status` says which.
      - alertname: SubletDoorDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Sublet's door is being scraped.
              description: Nobody reaches the API server of a tenant that may sleep.
