# A deleted pod that a finalizer holds shows how its containers ended. There are several, as a copy
# has its last status only for a moment.
last-status:
  steps:
    - &held {post: pods, with: {metadata: {generateName: held-, finalizers: [lab.test/hold]}, spec: {containers: [{name: app}]}}}
    - *held
    - *held
    - *held
    - {get: pods, has: {items: {$count: 4, $each: {status: {phase: Running}}}}}
    - delete: pods
    - get: pods
      has:
        items:
          $count: 4
          $each:
            status:
              reason: null
              conditions: {Ready: {status: "False"}}
              containerStatuses: [{state: {terminated: {finishedAt: "*"}}}]
