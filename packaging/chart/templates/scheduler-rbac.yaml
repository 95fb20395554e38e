{{- with $name := include "cristat.scheduler" . }}
{{- $namespace := quote $.Release.Namespace }}
{{- $labels := include "cristat.schedulerLabels" $ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-as-{{ . }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-authentication
  namespace: kube-system
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $name }}}
{{- /* The scheduler keeps its lease, and the server fills the scheduler's Secret. */}}
{{- range $role := list
  (dict "suffix" "lease" "account" $name "group" "coordination.k8s.io" "verbs" "get, update")
  (dict "suffix" "secret" "account" (include "cristat.apiserver" $) "group" "" "verbs" "list, watch, patch") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-{{ $role.suffix }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [{{ quote $role.group }}], resources: [{{ $role.suffix }}s], resourceNames: [{{ $name }}], verbs: [{{ $role.verbs }}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-{{ $role.suffix }}
  namespace: {{ $namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-{{ $role.suffix }}}
subjects:
- {kind: ServiceAccount, namespace: {{ $namespace }}, name: {{ $role.account }}}
{{- end }}
{{- end }}
