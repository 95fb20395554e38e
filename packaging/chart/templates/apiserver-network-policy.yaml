{{- with $name := include "cristat.apiserver" . }}
{{- $policy := $.Values.apiserver.networkPolicy | default dict }}
{{- if kindIs "bool" $policy.enabled | ternary $policy.enabled (eq $.Values.runtime "rke2") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "cristat.apiserverLabels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "cristat.apiserverSelector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # The control plane, the agents and the kubelets are on the nodes' network, where no selector finds them.
  ingress:
  - ports:
    - {protocol: TCP, port: {{ include "cristat.apiserverPort" $ }}}
    - {protocol: TCP, port: {{ int $.Values.apiserver.pushPort }}}
    {{- with include "cristat.extenderPort" $ }}
    - {protocol: TCP, port: {{ . }}}
    {{- end }}
    {{- with $policy.from }}
    from: {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- if and $policy.from (include "cristat.scheduler" $) }}
  - ports: [{protocol: TCP, port: {{ include "cristat.extenderPort" $ }}}]
    from: [{podSelector: {matchLabels: {app.kubernetes.io/name: cristat-scheduler}}}]
  {{- end }}
  egress: [{}]
{{- with include "cristat.scheduler" $ }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "cristat.schedulerLabels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "cristat.schedulerSelector" $ | nindent 6 }}
  policyTypes: [Egress]
  egress: [{}]
{{- end }}
{{- end }}
{{- end }}
