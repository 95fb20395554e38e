{{- if (.Values.prometheusRule).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "cristat.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cristat.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec: {{- .Files.Get "files/rules.yaml" | trim | nindent 2 }}
{{- end }}
