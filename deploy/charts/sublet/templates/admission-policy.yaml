{{- /* Takes the config. Gives the Pod Security levels that some pair may have, or stricter ones. */}}
{{- define "sublet.levels" -}}
{{- $defaults := .defaults | default dict -}}
{{- $used := list ($defaults.podSecurity | default "baseline") -}}
{{- range concat (values (.profiles | default dict)) (.pairs | default list) -}}
  {{- $used = append $used (. | default dict).podSecurity -}}
{{- end -}}
{{- $levels := list "restricted" -}}
{{- if or (has "baseline" $used) (has "privileged" $used) }}{{ $levels = append $levels "baseline" }}{{ end -}}
{{- if has "privileged" $used }}{{ $levels = append $levels "privileged" }}{{ end -}}
{{- toJson $levels -}}
{{- end -}}

{{- if and (dig "admissionPolicy" "enabled" true .Values.AsMap) (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $account := include "sublet.name" . }}
{{- $name := printf "%s.%s" .Release.Namespace $account }}
{{- $levels := include "sublet.levels" .Values.config }}
# RBAC cannot name namespaces that do not exist yet, so Sublet's role covers all. This confines its writes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "sublet.labels" (list . "syncer") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*/*"]}
  matchConditions:
    - name: is-sublet
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace $account | quote }}
    - name: is-no-question
      expression: request.resource.group != "authorization.k8s.io"
    {{- with (include "sublet.doorNamespaces" . | fromJson).served }}
    - name: is-no-sleep-or-wake
      expression: >-
        !(has(request.subResource) && request.subResource == "scale" && has(request.namespace) &&
        request.namespace in {{ toJson . }})
    {{- end }}
  variables:
    - name: resource
      expression: 'request.resource.group == "" ? request.resource.resource : ""'
    - name: isNamespace
      expression: variables.resource == "namespaces"
    - name: isInNamespace
      expression: '!variables.isNamespace && has(request.namespace) && request.namespace != ""'
    - name: isInOwn
      expression: variables.isInNamespace && request.namespace == {{ quote .Release.Namespace }}
    - name: addsContainer
      expression: >-
        variables.resource == "pods" && (request.operation == "CREATE" ||
        (has(request.subResource) && request.subResource == "ephemeralcontainers"))
    # The namespace before and after the request, or the one that the object is in.
    - name: namespaces
      expression: >-
        variables.isNamespace ? [oldObject, object].filter(it, it != null) :
        variables.isInNamespace && !variables.isInOwn ? [dyn(namespaceObject)] : []
    - name: labels
      expression: 'variables.namespaces.map(it, has(it.metadata.labels) ? it.metadata.labels : {})'
    - name: levels
      expression: >-
        variables.labels.map(it, "pod-security.kubernetes.io/enforce" in it ?
        it["pod-security.kubernetes.io/enforce"] : "privileged")
    - name: versions
      expression: >-
        variables.labels.map(it, "pod-security.kubernetes.io/enforce-version" in it ?
        it["pod-security.kubernetes.io/enforce-version"] : "latest")
  validations:
    - message: Sublet may write only to its own namespace, and to those that have its marks and were made with them
      expression: >-
        variables.namespaces.all(it, has(it.metadata.annotations) &&
        "tenancy.x-k8s.io/cluster" in it.metadata.annotations &&
        !("tenancy.x-k8s.io/vcrootns" in it.metadata.annotations))
    - message: Sublet may write no other object that has no namespace{{ if not .Values.rbac.adoptVolumes }}; rbac.adoptVolumes would allow a PersistentVolume's claim{{ end }}
      expression: >-
        variables.isNamespace || variables.isInNamespace
        {{- if .Values.rbac.adoptVolumes }}
        || (variables.resource == "persistentvolumes" && request.operation == "UPDATE" &&
        object.spec.persistentVolumeReclaimPolicy == oldObject.spec.persistentVolumeReclaimPolicy &&
        (!has(oldObject.spec.claimRef) || oldObject.status.phase != "Bound"))
        {{- end }}
    - message: Sublet may not touch the pods in its own namespace, which has no Pod Security level of its config
      expression: '!(variables.isInOwn && variables.resource == "pods")'
    - message: Sublet may give a namespace no Pod Security level that is looser than its config has
      expression: >-
        !variables.isNamespace || request.operation == "DELETE" ||
        (request.operation == "CREATE" ?
        variables.levels[0] in {{ $levels }} && variables.versions[0] == "latest" :
        (variables.levels[1] == variables.levels[0] || variables.levels[1] in {{ $levels }}) &&
        (variables.versions[1] == variables.versions[0] || variables.versions[1] == "latest"))
    - message: Sublet may add no container under a Pod Security level that is looser than its config has
      expression: '!variables.addsContainer || variables.levels.all(it, it in {{ $levels }})'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "sublet.labels" (list . "syncer") | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
