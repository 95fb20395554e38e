{{- if (.Values.dashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "cristat.name" . }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{- include "cristat.labels" . | nindent 4 }}
    {{- range $name, $value := .Values.dashboard.labels }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
data:
  cristat.json: | {{- .Files.Get "files/cristat.json" | trim | nindent 4 }}
{{- end }}
