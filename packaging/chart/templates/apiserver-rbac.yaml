{{- with $name := include "cristat.apiserver" . }}
{{- $namespace := quote $.Release.Namespace }}
{{- $labels := include "cristat.apiserverLabels" $ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [""], resources: [namespaces, nodes, pods], verbs: [list, watch]}
# These say which workload a pod belongs to, and why it was stopped.
- {apiGroups: [apps], resources: [replicasets, statefulsets, daemonsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [list, watch]}
{{- if or $.Values.apiserver.customMetrics $.Values.apiserver.externalMetrics }}
# These say which pods a Service has, and what an HPA would do with an answer that lacks one.
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
{{- end }}
{{- if $.Values.apiserver.queries }}
# Advice must heed these.
- {apiGroups: [""], resources: [limitranges, resourcequotas], verbs: [list]}
- {apiGroups: [apps], resources: [deployments], verbs: [list]}
- {apiGroups: [batch], resources: [cronjobs], verbs: [list]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
- {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list]}
- {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list]}
{{- end }}
- {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- if include "cristat.serverRegisters" $ }}
# This role owns the ConfigMap that the server makes, so the server needs its UID.
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ $name }}], verbs: [list, watch]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}}
---
# The server may read which certificates the cluster trusts.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-authentication
  namespace: kube-system
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}}
---
{{- if include "cristat.serverRegisters" $ }}
# `create` with a name allows only a server-side apply of that one object. The admission plugin
# OwnerReferencesPermissionEnforcement asks for `delete` from whoever gives an object its owner.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [list, watch, create, patch, delete]}
{{- if not (include "cristat.givenSecret" $) }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-tls], verbs: [list, watch, patch]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}}
---
{{- end }}
{{- range $api := include "cristat.apis" $ | fromYaml }}
{{- $role := print $name "-" $api.group }}
# It owns the group's APIServices, which therefore go when the group is turned off or the chart removed.
# It stays while the chart renders them, since the server may have given them this owner before.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- $labels | nindent 4 }}
{{- if not (include "cristat.serverRegisters" $) }}
rules: []
{{- else }}
rules:
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames:
  {{- range $api.versions }}
  - {{ . }}.{{ $api.group }}
  {{- end }}
  verbs: [list, watch, create, patch, delete]
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ $role }}], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}}
{{- end }}
---
{{- end }}
# The agents may look for the replicas, and read their CA.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-finder
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-finder
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-finder}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ include "cristat.name" $ }}}
---
# Whoever may view a namespace may read its metrics. The external ones cross namespaces, and are left out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
{{- if $.Values.apiserver.resourceMetrics }}
- {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [get, list]}
{{- end }}
{{- if $.Values.apiserver.customMetrics }}
- {apiGroups: [custom.metrics.k8s.io], resources: ["*"], verbs: [get]}
{{- end }}
{{- if $.Values.apiserver.queries }}
- apiGroups: [cristat.io]
  resources: [podsamples, podhistories, podevents, podprofiles, podfindings, podchecks, incidents, advice]
  verbs: [get, list]
---
# The role `view` gives no access to nodes, so this one is for a ClusterRoleBinding of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-nodes
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [cristat.io], resources: [nodesamples, nodehistories, nodeevents, nodefindings, nodechecks], verbs: [get, list]}
{{- end }}
{{- end }}
