{{- with $name := include "cristat.scheduler" . }}
{{- $server := include "cristat.apiserver" $ | required "scheduler.enabled needs apiserver.enabled" }}
{{- $values := $.Values.scheduler }}
{{- if not (hasKey $values "tolerations") }}
  {{- fail "the values of scheduler are missing: upgrade with --reset-then-reuse-values, not --reuse-values" }}
{{- end }}
{{- if eq $values.name "default-scheduler" }}
  {{- fail "scheduler.name must not be default-scheduler, or two schedulers would place the same pods" }}
{{- end }}
{{- $namespace := $.Release.Namespace }}
{{- $selector := include "cristat.schedulerSelector" $ }}
{{- $labels := include "cristat.schedulerLabels" $ }}
{{- $extender := $.Files.Get "files/extender.yaml" | fromYaml }}
{{- $_ := set $extender "urlPrefix" (printf "https://%s.%s.svc:10273" $server $namespace) }}
{{- $_ := set $extender "tlsConfig" (dict "caFile" "/config/ca.crt" "certFile" "/config/tls.crt" "keyFile" "/config/tls.key") }}
{{- $config := toYaml (dict
  "apiVersion" "kubescheduler.config.k8s.io/v1"
  "kind" "KubeSchedulerConfiguration"
  "leaderElection" (dict "resourceName" $name "resourceNamespace" $namespace)
  "profiles" (list (dict "schedulerName" $values.name "plugins" ($.Files.Get "files/scheduler-plugins.yaml" | fromYaml)))
  "extenders" (list $extender)) }}
{{- /* Clouds add to the version, as in v1.34.3-eks-1a2b3c. */}}
{{- $tag := $values.image.tag | default (regexFind "^v[0-9]+\\.[0-9]+\\.[0-9]+" $.Capabilities.KubeVersion.Version) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
data:
  config.yaml: | {{- $config | nindent 4 }}
---
# The server puts the scheduler's client certificate here. It has no data, so that no apply touches that.
apiVersion: v1
kind: Secret
type: Opaque
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum $config }}  # it reads that only when it starts
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ $values.priorityClassName | quote }}
      enableServiceLinks: false
      {{- with $values.tolerations }}
      tolerations: {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with $values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      affinity:
        nodeAffinity: {{- include "cristat.onLinuxNodes" $ | nindent 10 }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- $selector | nindent 18 }}
      containers:
      - name: scheduler
        image: {{ printf "%s:%s" $values.image.repository $tag | quote }}
        command: [kube-scheduler, --config=/config/config.yaml]
        readinessProbe:
          httpGet: {scheme: HTTPS, port: 10259, path: /readyz}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {scheme: HTTPS, port: 10259, path: /healthz}
          periodSeconds: 10
          timeoutSeconds: 10
          failureThreshold: 6
        resources: {{- toYaml $values.resources | nindent 10 }}
        securityContext:
          runAsNonRoot: true
          runAsUser: 65534
          runAsGroup: 65534
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          seccompProfile: {type: RuntimeDefault}
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: config, mountPath: /config, readOnly: true}
      volumes:
      # With the keys named, the first pod waits until the server has written them.
      - name: config
        projected:
          sources:
          - configMap: {name: {{ $name }}}
          - configMap: {name: {{ $server }}, items: [{key: ca.crt, path: ca.crt}]}
          - secret: {name: {{ $name }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
{{- end }}
