{{- define "cristat.name" -}}
{{ contains "cristat" .Release.Name | ternary .Release.Name (printf "%s-cristat" .Release.Name) }}
{{- end }}

{{- define "cristat.labels" -}}
app.kubernetes.io/name: cristat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cristat.runtimeSocket" -}}
{{- $usual := dict "containerd" "/run/containerd/containerd.sock" "k3s" "/run/k3s/containerd/containerd.sock" "crio" "/run/crio/crio.sock" -}}
{{- /* /var/run is a link to /run, which under /host would lead into the container. */ -}}
{{ regexReplaceAll "^/var/run/" (.Values.runtimeSocket | default (get $usual .Values.runtime)) "/run/" }}
{{- end }}

{{- define "cristat.makesScraper" -}}
{{ if and .Values.podMonitor.enabled (not .Values.podMonitor.tokenSecretName) }}true{{ end }}
{{- end }}
