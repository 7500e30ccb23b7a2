# For a pair, a profile or the defaults. A claim can then name a VolumeSnapshot as its data source.
customResources:
  - group: snapshot.storage.k8s.io
    kind: VolumeSnapshot
    references:
      - {path: spec.source.persistentVolumeClaimName, kind: PersistentVolumeClaim}
      # It could name another tenant's snapshot.
      - {path: spec.source.volumeSnapshotContentName, kind: Forbidden}
  - group: snapshot.storage.k8s.io
    kind: VolumeSnapshotClass
    direction: up
