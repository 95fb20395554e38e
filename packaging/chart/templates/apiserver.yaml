{{- with $name := include "cristat.apiserver" . }}
{{- $values := $.Values.apiserver }}
{{- if not (hasKey $values "window") }}
  {{- fail "the values of apiserver are missing: upgrade with --reset-then-reuse-values, not --reuse-values" }}
{{- end }}
{{- $apis := keys (include "cristat.apis" $ | fromYaml) | sortAlpha }}
{{- if not $apis }}
  {{- fail "apiserver.enabled needs one of apiserver.resourceMetrics, customMetrics, externalMetrics and queries" }}
{{- end }}
{{- if and $values.kubelets.insecureTls $values.kubelets.caConfigMap }}
  {{- fail "set only one of apiserver.kubelets.insecureTls and apiserver.kubelets.caConfigMap" }}
{{- end }}
{{- $labels := include "cristat.apiserverLabels" $ -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ $values.priorityClassName | quote }}
      enableServiceLinks: false  # its own Service would set CRISTAT_ variables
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
              matchLabelKeys: [pod-template-hash]
              labelSelector:
                matchLabels: {{- $labels | nindent 18 }}
      containers:
      - name: apiserver
        image: {{ include "cristat.image" $ }}
        imagePullPolicy: {{ $.Values.image.pullPolicy }}
        args:
        - apiserver
        - --apis={{ join "," $apis }}
        - --window={{ $values.window }}
        - --https=:{{ int $values.port }}
        - --push=:{{ int $values.pushPort }}
        - --agent-account={{ $.Release.Namespace }}/{{ include "cristat.name" $ }}
        - --tls-cert-file=/tls/tls.crt
        - --tls-private-key-file=/tls/tls.key
        - --shutdown-delay=5s
        - --kubelet-preferred-address-types={{ join "," $values.kubelets.addressTypes }}
        {{- if $values.kubelets.insecureTls }}
        - --kubelet-insecure-tls
        {{- else if $values.kubelets.caConfigMap }}
        - --kubelet-certificate-authority=/kubelets/ca.crt
        {{- end }}
        ports:
        - {name: https, containerPort: {{ int $values.port }}}
        - {name: push, containerPort: {{ int $values.pushPort }}}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 2
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /livez}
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
        - {name: tls, mountPath: /tls, readOnly: true}
        {{- if $values.kubelets.caConfigMap }}
        - {name: kubelets, mountPath: /kubelets, readOnly: true}
        {{- end }}
      volumes:
      - {name: tls, secret: {secretName: {{ $values.tls.secretName | default $name | quote }}}}
      {{- with $values.kubelets.caConfigMap }}
      - {name: kubelets, configMap: {name: {{ quote . }}}}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
  - {name: https, port: 443, targetPort: https}
  # Agents read each replica's own address from the EndpointSlices, and push to all of them.
  - {name: push, port: 10271, targetPort: push}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
{{- end }}
