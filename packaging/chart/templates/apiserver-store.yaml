{{- /*
The server's rights to its store. The server also makes the store's CustomResourceDefinition: if the
chart had it, a rollback or a prune would delete it with all its objects, and with a policy to keep it
Helm 3 would refuse to roll forward again.
*/}}
{{- with $name := include "cristat.apiserver" . }}
{{- if $.Values.apiserver.queries }}
{{- $labels := include "cristat.apiserverLabels" $ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-store
  labels: {{- $labels | nindent 4 }}
rules:
- {apiGroups: [store.cristat.io], resources: [pasts], verbs: [list, watch, create, patch]}
# `create` with a name allows only a server-side apply of that one object.
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [pasts.store.cristat.io], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-store
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-store}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}}
{{- end }}
{{- end }}
