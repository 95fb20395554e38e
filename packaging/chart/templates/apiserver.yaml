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
{{- if and $values.takeOver (not $values.resourceMetrics) }}
  {{- fail "apiserver.takeOver needs apiserver.resourceMetrics" }}
{{- end }}
{{- if and $values.archive (not $values.queries) }}
  {{- fail "apiserver.archive needs apiserver.queries" }}
{{- end }}
{{- /* Without a cluster to ask, a single replica's claim is taken to be for one node. */}}
{{- $isOnOneNode := false }}
{{- with (($values.archive).persistentVolumeClaim).claimName }}
  {{- $claim := lookup "v1" "PersistentVolumeClaim" $.Release.Namespace . }}
  {{- $isShared := dig "spec" "accessModes" list $claim | has "ReadWriteMany" }}
  {{- if and $claim (not $isShared) (gt (int $values.replicas) 1) }}
    {{- fail (printf "apiserver.archive: the replicas cannot share the claim %s, so use one that is ReadWriteMany or set apiserver.replicas=1" .) }}
  {{- end }}
  {{- $isOnOneNode = and (not $isShared) (eq (int $values.replicas) 1) }}
{{- end }}
{{- $port := include "cristat.apiserverPort" $ | int }}
{{- $ports := list $port (int $values.pushPort) }}
{{- if $values.hostNetwork }}
  {{- $ports = concat $ports (list (int $.Values.port) 10250) }}
{{- end }}
{{- if ne (len $ports) (len (uniq $ports)) }}
  {{- fail "apiserver.port and apiserver.pushPort must differ, and with apiserver.hostNetwork also from the agents' port and kubelet's 10250" }}
{{- end }}
{{- $extenderPort := include "cristat.extenderPort" $ }}
{{- if and $extenderPort (has (int $extenderPort) $ports) }}
  {{- fail "apiserver.extenderPort must differ from the other ports" }}
{{- end }}
{{- $givenSecret := include "cristat.givenSecret" $ }}
{{- $registers := include "cristat.serverRegisters" $ }}
{{- $addsCa := and $registers ($values.tls).caBundle }}
{{- $volume := $addsCa | empty | ternary "tls" "tls-with-ca" }}
{{- $selector := include "cristat.apiserverSelector" $ }}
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
    matchLabels: {{- $selector | nindent 6 }}
  strategy:
    {{- /* A new pod may have to wait for the volume of an old one, or on the nodes' network for its ports. */}}
    rollingUpdate: {maxUnavailable: {{ or $values.hostNetwork $isOnOneNode | ternary 1 0 }}, maxSurge: 1}
  template:
    metadata:
      labels: {{- include "cristat.withLabels" (list $selector $values.podLabels $.Values.commonLabels) | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ $values.priorityClassName | quote }}
      enableServiceLinks: false  # its own Service would set CRISTAT_ variables
      {{- if $values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- if $values.archive }}
      # A new volume belongs to root. Without the policy, each start would wait for a walk of all its files.
      securityContext: {fsGroup: 65534, fsGroupChangePolicy: OnRootMismatch}
      {{- end }}
      {{- with $values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 6 }}
      {{- end }}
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
                matchLabels: {{- $selector | nindent 18 }}
      containers:
      - name: apiserver
        image: {{ include "cristat.image" $ }}
        imagePullPolicy: {{ $.Values.image.pullPolicy }}
        args:
        - apiserver
        - --apis={{ join "," $apis }}
        - --window={{ $values.window }}
        {{- with $values.adviceMinHistory }}
        - --advice-min-history={{ . }}
        {{- end }}
        - --https=:{{ $port }}
        - --push=:{{ int $values.pushPort }}
        {{- with $extenderPort }}
        - --extender=:{{ . }}
        {{- end }}
        {{- with include "cristat.scheduler" $ }}
        - --extender-secret={{ $.Release.Namespace }}/{{ . }}
        {{- end }}
        - --agent-account={{ $.Release.Namespace }}/{{ include "cristat.name" $ }}
        - --tls-cert-file=/tls/tls.crt
        - --tls-private-key-file=/tls/tls.key
        {{- if $registers }}
        - --register-service={{ $.Release.Namespace }}/{{ $name }}
        - --tls-ca-file=/tls/ca.crt
        {{- end }}
        {{- if not $givenSecret }}
        - --tls-secret={{ $name }}-tls
        {{- end }}
        {{- if (($values.tls).certManager).enabled }}
        - --inject-ca-from={{ $.Release.Namespace }}/{{ $name }}
        {{- end }}
        {{- if $values.takeOver }}
        - --take-over
        - --pod-name=$(POD_NAME)
        {{- end }}
        {{- if $values.archive }}
        - --archive=/archive
        {{- with $values.archiveRetention }}
        - --archive-retention={{ . }}
        {{- end }}
        {{- with $values.archiveSize }}
        - --archive-size={{ . }}
        {{- end }}
        {{- end }}
        - --shutdown-delay=5s
        - --kubelet-preferred-address-types={{ join "," $values.kubelets.addressTypes }}
        {{- if $values.kubelets.insecureTls }}
        - --kubelet-insecure-tls
        {{- else if $values.kubelets.caConfigMap }}
        - --kubelet-certificate-authority=/kubelets/ca.crt
        {{- end }}
        {{- if $values.takeOver }}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        {{- end }}
        ports:
        - {name: https, containerPort: {{ $port }}}
        - {name: push, containerPort: {{ int $values.pushPort }}}
        {{- with $extenderPort }}
        - {name: extender, containerPort: {{ . }}}
        {{- end }}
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
        - {name: {{ $volume }}, mountPath: /tls, readOnly: true}
        {{- if $values.kubelets.caConfigMap }}
        - {name: kubelets, mountPath: /kubelets, readOnly: true}
        {{- end }}
        {{- if $values.archive }}
        - {name: archive, mountPath: /archive}
        {{- end }}
      volumes:
      - name: {{ $volume }}
        {{- if $addsCa }}
        projected:
          sources:
          - secret: {name: {{ quote $givenSecret }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
          - configMap: {name: {{ $name }}-given-ca}
        {{- else if $givenSecret }}
        secret: {secretName: {{ quote $givenSecret }}}
        {{- else }}
        # If this Secret exists and clients trust it, the server starts with its certificate.
        secret: {secretName: {{ $name }}, optional: true}
        {{- end }}
      {{- with $values.kubelets.caConfigMap }}
      - {name: kubelets, configMap: {name: {{ quote . }}}}
      {{- end }}
      {{- with $values.archive }}
      - name: archive
        {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
  - {name: https, port: 443, targetPort: https}
  # Agents read each replica's own address from the EndpointSlices, and push to all of them.
  - {name: push, port: 10271, targetPort: push}
  {{- if $extenderPort }}
  - {name: extender, port: 10273, targetPort: extender}
  {{- end }}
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
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
