files:
  steps:
    # A namesake in another namespace is not mounted.
    - create: /namespaces/files-elsewhere
    - {create: /api/v1/namespaces/files-elsewhere/secrets/settings, with: {stringData: {word: wrong}}}
    - {create: configmaps/settings, with: {data: {colour: red}, binaryData: {bytes: 3q0A/w==}}}
    - {create: secrets/settings, with: {stringData: {word: hush}}}
    - create: pods/root
      with:
        spec:
          containers:
            - name: app
              image: <tools>
              resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {cpu: 1250m, memory: 64Mi}}
              volumeMounts:
                - {name: config, mountPath: /v/config}
                - {name: config-mapped, mountPath: /v/config-mapped}
                - {name: secret, mountPath: /v/secret}
                - {name: secret-mapped, mountPath: /v/secret-mapped}
                - {name: downward, mountPath: /v/downward}
                - {name: projected, mountPath: /v/projected}
                - {name: config, mountPath: /v/part/config, subPath: colour}
                - {name: secret, mountPath: /v/part/secret, subPath: word}
                - {name: downward, mountPath: /v/part/downward, subPath: namespace}
                - {name: projected, mountPath: /v/part/projected, subPath: deep/colour}
                - {name: config, mountPath: /bin/etcd, subPath: colour}
          volumes:
            - &config {name: config, configMap: {name: settings}}
            - name: config-mapped
              configMap: {name: settings, defaultMode: 0o440, items: &colours [{key: colour, path: deep/colour}, {key: colour, path: own, mode: 0o400}]}
            - {name: secret, secret: {secretName: settings}}
            - name: secret-mapped
              secret: {secretName: settings, defaultMode: 0o440, items: &words [{key: word, path: deep/word}, {key: word, path: private, mode: 0o400}]}
            - name: downward
              downwardAPI:
                defaultMode: 0o440
                items: &fields
                  - {path: name, fieldRef: {fieldPath: metadata.name}}
                  - {path: namespace, fieldRef: {fieldPath: metadata.namespace}, mode: 0o400}
                  - {path: cpu, resourceFieldRef: {containerName: app, resource: requests.cpu, divisor: 1m}}
                  - {path: max-memory, resourceFieldRef: {containerName: app, resource: limits.memory, divisor: 1Ki}}
            - &projected
              name: projected
              projected:
                defaultMode: 0o440
                sources: [{configMap: {name: settings, items: *colours}}, {secret: {name: settings, items: *words}}, {downwardAPI: {items: *fields}}]
    - create: pods/user
      with:
        spec:
          securityContext: {runAsUser: 1000, fsGroup: 2000}
          containers: [{name: app, volumeMounts: [{name: config, mountPath: /v/config}, {name: projected, mountPath: /v/projected}, {name: secret, mountPath: /v/secret}]}]
          volumes: [*config, *projected, {name: secret, secret: {secretName: settings, defaultMode: 0o400}}]
    - ready: root
    - shell: root
      with: &list |
        cd /v
        for file in $(find . -follow -type f ! -path '*/..*' ! -name bytes | sort); do
          echo $file $(stat -Lc %a:%u:%g $file) $(cat $file)
        done
      has: |-
        ./config-mapped/deep/colour 440:0:0 red
        ./config-mapped/own 400:0:0 red
        ./config/colour 644:0:0 red
        ./downward/cpu 440:0:0 10
        ./downward/max-memory 440:0:0 65536
        ./downward/name 440:0:0 root
        ./downward/namespace 400:0:0 <namespace>
        ./part/config 644:0:0 red
        ./part/downward 400:0:0 <namespace>
        ./part/projected 440:0:0 red
        ./part/secret 644:0:0 hush
        ./projected/cpu 440:0:0 10
        ./projected/deep/colour 440:0:0 red
        ./projected/deep/word 440:0:0 hush
        ./projected/max-memory 440:0:0 65536
        ./projected/name 440:0:0 root
        ./projected/namespace 400:0:0 <namespace>
        ./projected/own 400:0:0 red
        ./projected/private 400:0:0 hush
        ./secret-mapped/deep/word 440:0:0 hush
        ./secret-mapped/private 400:0:0 hush
        ./secret/word 644:0:0 hush
    # The image has a file there.
    - {shell: root, with: cat /bin/etcd, has: red}
    - ready: user
    - {get: /nodes/<node>, keep: {memory: /status/allocatable/memory}}
    - {shell: user, with: "echo $(cat /v/projected/max-memory)Ki $(xxd -p /v/config/bytes)", has: <memory> dead00ff}
    - shell: user
      with: *list
      has: |-
        ./config/colour 644:0:2000 red
        ./projected/cpu 440:0:2000 0
        ./projected/deep/colour 440:0:2000 red
        ./projected/deep/word 440:0:2000 hush
        ./projected/max-memory 440:0:2000 *
        ./projected/name 440:0:2000 user
        ./projected/namespace 440:0:2000 <namespace>
        ./projected/own 440:0:2000 red
        ./projected/private 440:0:2000 hush
        ./secret/word 440:0:2000 hush

file-edits:
  steps:
    - {create: configmaps/edited, with: {data: {key: before}}}
    - {create: configmaps/deleted, with: {data: {old: before}}}
    - {create: secrets/edited, with: {stringData: {word: before}}}
    - {create: secrets/deleted, with: {stringData: {old-word: before}}}
    - create: pods/reader
      with:
        metadata: {labels: {tier: before}, annotations: {note: before}}
        spec:
          containers:
            - name: app
              volumeMounts:
                - {name: config-edited, mountPath: /v/config/edited}
                - {name: config-deleted, mountPath: /v/config/deleted}
                - {name: config-late, mountPath: /v/config/late}
                - {name: secret-edited, mountPath: /v/secret/edited}
                - {name: secret-deleted, mountPath: /v/secret/deleted}
                - {name: secret-late, mountPath: /v/secret/late}
                - {name: projected, mountPath: /v/projected}
                - {name: downward, mountPath: /downward}
                - {name: projected-downward, mountPath: /projected-downward}
          volumes:
            - {name: config-edited, configMap: &edited {name: edited, optional: true}}
            - {name: config-deleted, configMap: &deleted {name: deleted, optional: true}}
            - {name: config-late, configMap: &late {name: late, optional: true}}
            - {name: secret-edited, secret: {secretName: edited, optional: true}}
            - {name: secret-deleted, secret: {secretName: deleted, optional: true}}
            - {name: secret-late, secret: {secretName: late, optional: true}}
            - name: projected
              projected:
                sources: [{configMap: *edited}, {configMap: *deleted}, {configMap: *late}, {secret: *edited}, {secret: *deleted}, {secret: *late}]
            - name: downward
              downwardAPI: &metadata
                items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}, {path: annotations, fieldRef: {fieldPath: metadata.annotations}}]
            - {name: projected-downward, projected: {sources: [{downwardAPI: *metadata}]}}
    - ready: reader
    # A kubelet adds annotations of its own.
    - shell: reader
      with: &read |
        cd /v
        for folder in config/* secret/* projected; do echo $folder: $(cd $folder; grep -sH . *); done
        for folder in /downward /projected-downward; do echo $(grep -hv ^kubernetes.io/config $folder/*); done
      has: |-
        config/deleted: old:before
        config/edited: key:before
        config/late:
        secret/deleted: old-word:before
        secret/edited: word:before
        secret/late:
        projected: key:before old:before old-word:before word:before
        note="before" tier="before"
        note="before" tier="before"
    - {merge: configmaps/edited, with: {data: {key: null, renamed: after}}}
    - {merge: secrets/edited, with: {stringData: {word: after}}}
    - delete: configmaps/deleted
    - delete: secrets/deleted
    - {create: configmaps/late, with: {data: {new: after}}}
    - {create: secrets/late, with: {stringData: {new-word: after}}}
    - {merge: pods/reader, with: {metadata: {labels: {added: after}, annotations: {note: after}}}}
    - shell: reader
      with: *read
      has: |-
        config/deleted:
        config/edited: renamed:after
        config/late: new:after
        secret/deleted:
        secret/edited: word:after
        secret/late: new-word:after
        projected: new:after new-word:after renamed:after word:after
        note="after" added="after" tier="before"
        note="after" added="after" tier="before"

scratch:
  steps:
    - create: pods/shared
      with:
        spec:
          containers:
            - {name: root, volumeMounts: &scratch [{name: disk, mountPath: /disk}, {name: memory, mountPath: /memory}]}
            - {name: user, volumeMounts: *scratch, securityContext: {runAsUser: 1001}}
          volumes: [{name: disk, emptyDir: {}}, {name: memory, emptyDir: {medium: Memory}}]
    - ready: shared
    - shell: shared/user
      with: for folder in /disk /memory; do for mode in 644 666 777; do echo $mode >$folder/$mode; chmod $mode $folder/$mode; done; done
    - shell: shared/root
      with: |
        grep ' /memory ' /proc/mounts | cut -d ' ' -f 3
        for folder in /disk /memory; do echo root >$folder/root; echo $(stat -c %a:%u $folder $folder/*) $(cat $folder/*); done
      has: |-
        tmpfs
        777:0 644:1001 666:1001 777:1001 644:0 644 666 777 root
        *777:0 644:1001 666:1001 777:1001 644:0 644 666 777 root
