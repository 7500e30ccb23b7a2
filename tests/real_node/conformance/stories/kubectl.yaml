kubectl-application:
  steps:
    - kubectl: create
      with:
        apiVersion: v1
        kind: ReplicationController
        metadata: {name: store}
        spec:
          template:
            metadata: {labels: {app: store}}
            spec:
              containers: [{name: app, script: "echo stored >/tmp/index.html; httpd -f -h /tmp", ports: [{containerPort: 80}]}]
    - kubectl: expose rc store --port=1234 --target-port=80
    - kubectl: expose service store --name=again --port=2345 --target-port=80
    - {get: pods, has: {items: [{status: {phase: Running}}]}, keep: {pod: /items/0/metadata/name, address: /items/0/status/podIP}}
    - kubectl: describe pod <pod>
      has: "Name:*<pod>*Namespace:*<namespace>*Node:*<node>/<node-address>*app=store*Running*IP:*<address>*ReplicationController/store*Successfully assigned <namespace>/<pod> to <node>*Started*"
    - {kubectl: describe rc/store service/again, has: "*1 Running / 0 Waiting*Endpoints:*<address>:80*"}
    - {kubectl: describe node <node>, has: "Name:*<node>*Ready*Capacity:*Kubelet Version:*<namespace>*<pod>*"}
    - kubectl: run front --image=<busybox> --restart=Never
    - ready: front
    - {shell: front, with: "timeout 10 wget -qO- store:1234 again:2345 | xargs", has: stored stored}
    - kubectl: scale rc store --replicas=2
    - {get: replicationcontrollers/store, has: {status: {readyReplicas: 2}}}
    - kubectl: delete rc,services,pods --all --force --grace-period=0
    - {get: pods, has: {items: []}, lasts: 2}

kubectl-pod:
  steps:
    - {create: pods/talker, with: {spec: {containers: [{name: talker, script: seq 3; sleep 9999}]}}}
    - ready: talker
    - {kubectl: logs talker, has: "1\n2\n3"}
    - {kubectl: logs talker --limit-bytes=1, has: "1"}
    - {kubectl: logs talker --tail=1 --timestamps --since=24h, has: "2*T*Z 3"}
    - kubectl: label pod talker tier=front
    - {get: pods/talker, has: {metadata: {labels: {tier: front}}}, lasts: 1}
    - kubectl: label pod talker tier-
    - kubectl: patch pod talker --patch={"metadata":{"annotations":{"note":"kept"}}}
    - kubectl: set image pod/talker talker=<tools> --dry-run=server
    - get: pods/talker
      has: {metadata: {labels: {tier: null}, annotations: {note: kept}}, spec: {containers: [{image: <busybox>}]}}
      lasts: 1
    - kubectl: set image pod/talker talker=<tools>
    - {ready: talker, has: {status: {containerStatuses: [{image: <tools>, restartCount: 1}]}}}
