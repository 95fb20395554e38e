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
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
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
# The agents may look for the replicas.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-finder
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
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
- {apiGroups: [cristat.io], resources: [podsamples, podhistories, podevents, podprofiles], verbs: [get, list]}
---
# The role `view` gives no access to nodes, so this one is for a ClusterRoleBinding of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-nodes
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [cristat.io], resources: [nodesamples, nodehistories, nodeevents], verbs: [get, list]}
{{- end }}
{{- end }}
