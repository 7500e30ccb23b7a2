jobs:
  steps:
    - create: batch:jobs/indexed
      with:
        spec:
          completionMode: Indexed
          completions: 2
          parallelism: 2
          template:
            spec:
              restartPolicy: Never
              containers: [{name: app, script: "echo -n $(hostname) $JOB_COMPLETION_INDEX >/dev/termination-log"}]
    - create: batch:jobs/retried
      with:
        spec:
          template:
            spec:
              restartPolicy: OnFailure
              containers:
                - {name: app, script: "[ -e /state/ran ] || ! touch /state/ran", volumeMounts: [{name: state, mountPath: /state}]}
              volumes: [{name: state, emptyDir: {}}]
    - {get: "batch:jobs/indexed", has: {status: {completedIndexes: "0,1", conditions: &complete {Complete: {status: "True"}}}}}
    - get: pods?labelSelector=job-name=indexed
      has:
        items:
          - status: {containerStatuses: [{state: {terminated: {message: indexed-0 0}}}]}
          - status: {containerStatuses: [{state: {terminated: {message: indexed-1 1}}}]}
    - {get: "batch:jobs/retried", has: {status: {succeeded: 1, failed: null, conditions: *complete}}}
    - {get: "pods?labelSelector=job-name=retried", has: {items: [{status: {containerStatuses: [{restartCount: 1}]}}]}}

job-life:
  steps:
    - create: batch:jobs/long
      with: {spec: {suspend: true, template: &endless {spec: {restartPolicy: Never, containers: [{name: app}]}}}}
    - {get: "batch:jobs/long", has: {status: {conditions: {Suspended: {status: "True"}}}}}
    - {patch: "batch:jobs/long", with: {spec: {suspend: false}}}
    - {get: "batch:jobs/long", has: {status: {active: 1, ready: 1}}}
    - {get: pods, keep: {pod: /items/0/metadata/name}}
    - {merge: pods/<pod>, with: {metadata: {ownerReferences: null}}}
    - {get: pods/<pod>, has: {metadata: {ownerReferences: [{name: long}]}}}
    - {merge: pods/<pod>, with: {metadata: {labels: null}}}
    - {ready: <pod>, has: {metadata: {ownerReferences: null}}}
    - {get: "pods?labelSelector=job-name=long", has: {items: [{status: {phase: Running}}]}}
    - {delete: "batch:jobs/long", with: {propagationPolicy: Foreground}}
    - gone: batch:jobs/long
    - {get: pods, has: {items: [{metadata: {name: <pod>}, status: {phase: Running}}]}}

job-indexes:
  steps:
    # Index 0 succeeds. 1 has no retries left; in the next Job, its exit code forbids them.
    - create: batch:jobs/limited
      with:
        spec:
          <<: &two {completionMode: Indexed, completions: 2, parallelism: 2}
          backoffLimitPerIndex: 0
          template: &by-index {spec: {restartPolicy: Never, containers: [{name: app, script: exit $JOB_COMPLETION_INDEX}]}}
    - create: batch:jobs/ruled
      with:
        spec:
          <<: *two
          backoffLimitPerIndex: 5
          maxFailedIndexes: 0
          podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [1]}}]}
          template: *by-index
    - get: batch:jobs/limited
      has: {status: {completedIndexes: "0", failedIndexes: "1", failed: 1, conditions: {Failed: {reason: FailedIndexes}}}}
    - get: batch:jobs/ruled
      has: {status: {failedIndexes: "1", conditions: {Failed: {reason: MaxFailedIndexesExceeded}}}}

job-success:
  needs: success policies
  steps:
    - create: batch:jobs/led
      with:
        spec:
          <<: *two
          successPolicy: {rules: [{succeededIndexes: "0", succeededCount: 1}]}
          template:
            spec: {restartPolicy: Never, containers: [{name: app, script: "[ $JOB_COMPLETION_INDEX = 0 ] || sleep 9999"}]}
    - get: batch:jobs/led
      has: {status: {completedIndexes: "0", active: null, ready: 0, terminating: 0, conditions: {Complete: {reason: SuccessPolicy}}}}

# Nothing waits for the clock: a CronJob that last ran long ago is due at once, and is due again when
# it is given another day.
cron-allow:
  steps:
    - {create: "batch:cronjobs/yearly", with: {spec: {<<: &yearly {schedule: 0 0 1 1 *, jobTemplate: {spec: {template: *endless}}}, concurrencyPolicy: Allow}}}
    - &overdue {merge: "batch:cronjobs/yearly/status", with: {status: {lastScheduleTime: "2020-01-01T00:00:00Z"}}}
    - &first-runs {get: "batch:jobs", has: {items: [{status: {ready: 1}}]}, keep: {first: /items/0/metadata/name}}
    - &another-day {merge: "batch:cronjobs/yearly", with: {spec: {schedule: 0 0 1 7 *}}}
    - *overdue
    - {get: "batch:jobs", has: {items: [{status: {ready: 1}}, {status: {ready: 1}}]}}

cron-forbid:
  steps:
    - {create: "batch:cronjobs/yearly", with: {spec: {<<: *yearly, concurrencyPolicy: Forbid}}}
    - *overdue
    - *first-runs
    - *another-day
    - *overdue
    - {get: "events?fieldSelector=reason=JobAlreadyActive", has: {items: {$count: {$atLeast: 1}}}}
    - {get: "batch:jobs", has: {items: [{metadata: {name: <first>}, status: {ready: 1}}]}}

cron-replace:
  steps:
    - {create: "batch:cronjobs/yearly", with: {spec: {<<: *yearly, concurrencyPolicy: Replace}}}
    - *overdue
    - *first-runs
    - *another-day
    - *overdue
    - gone: batch:jobs/<first>
    - {get: pods, has: {items: [{metadata: {labels: {job-name: {$not: <first>}}}, status: {phase: Running}}]}}
