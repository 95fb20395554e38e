{{- /* The certificate is made here, because the Secret, the agents and the APIServices need the same one. */}}
{{- with $name := include "cristat.apiserver" . }}
{{- $namespace := $.Release.Namespace }}
{{- $labels := include "cristat.apiserverLabels" $ }}
{{- $tls := $.Values.apiserver.tls | default dict }}
{{- $ca := $tls.caBundle }}
{{- if ne (empty $tls.secretName) (empty $ca) }}
  {{- fail "set both apiserver.tls.secretName and apiserver.tls.caBundle, or neither" }}
{{- end }}
{{- if not $ca }}
  {{- $data := (lookup "v1" "Secret" $namespace $name).data }}
  {{- if not $data }}
    {{- $host := printf "%s.%s.svc" $name $namespace }}
    {{- $authority := genCA (print $name "-ca") 3650 }}
    {{- $own := genSignedCert $name nil (list $host) 3650 $authority }}
    {{- /* While a new certificate spreads, the one before it is still trusted. */}}
    {{- $earlier := dig "data" "ca.crt" "" (lookup "v1" "ConfigMap" $namespace $name) }}
    {{- $bundle := print $authority.Cert (regexFind "(?s)^.*?-----END CERTIFICATE-----\n" $earlier) }}
    {{- $data = dict "tls.crt" (b64enc $own.Cert) "tls.key" (b64enc $own.Key) "ca.crt" (b64enc $bundle) }}
  {{- end }}
  {{- $ca = get $data "ca.crt" | b64dec -}}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
data:
  ca.crt: {{ quote $ca }}
{{- $existing := (lookup "apiregistration.k8s.io/v1" "APIService" "" "").items }}
{{- range $api := include "cristat.apis" $ | fromYaml }}
{{- /* A version beside another server's would take those of its clients that prefer it. */}}
{{- range $existing }}
  {{- $owner := .spec.service | default (dict "namespace" "the API server" "name" "itself") }}
  {{- if and (eq (.spec.group | default "") $api.group) (not (and (eq $owner.namespace $namespace) (eq $owner.name $name))) }}
    {{- fail (printf "%s is served by %s/%s, and an API can have only one server. To keep that one, add --set apiserver.%s=false. To replace it, first uninstall it (it is usually %s), and if its APIService stays, run: kubectl delete apiservice %s" $api.group $owner.namespace $owner.name $api.value $api.usualOwner .metadata.name) }}
  {{- end }}
{{- end }}
{{- range $api.versions }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ . }}.{{ $api.group }}
  labels: {{- $labels | nindent 4 }}
spec:
  group: {{ $api.group }}
  version: {{ . }}
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: {{ quote $namespace }}, name: {{ $name }}, port: 443}
  caBundle: {{ b64enc $ca }}
{{- end }}
{{- end }}
{{- end }}
