apiVersion: v2
name: tenant
description: One Kubernetes control plane with no machines, whose workloads Sublet runs
type: application
version: 0.1.0
appVersion: v1.34.3
# The pod's start is ordered by sidecar containers.
kubeVersion: ">=1.29.0-0"
