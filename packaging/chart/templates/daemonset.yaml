{{- $layout := include "cristat.layout" . | fromYaml }}
{{- $socket := regexReplaceAll "^/var/run/" (.Values.runtimeSocket | default $layout.socket) "/run/" }}
{{- /* With `helm upgrade --reuse-values`, values that are newer than the release are missing. */}}
{{- $record := .Values.record | default dict }}
{{- $recording := ternary (dig "path" "/var/lib/cristat" $record) "" (dig "enabled" true $record) }}
{{- $bpf := dig "enabled" true (.Values.bpf | default dict) }}
{{- $env := dict
  "LISTEN" "unix:///run/cristat-daemonset/cristat.sock"
  "READ_ONLY" "true"
  "RUNTIME_ENDPOINT" (print "unix:///host" $socket)
  "HTTPS" (printf ":%d" (int .Values.port))
  "CLIENT_CA_FILE" (include "cristat.clientCA" .)
  "HOST_ROOT" "/host"
  "CGROUP_ROOT" "/host/sys/fs/cgroup"
  "KUBELET_ROOT" (include "cristat.kubeletRoot" .)
  "BPF" (ternary "" "off" $bpf)
  "PERIOD" (join "," .Values.periods)
  "DISABLE_METRICS" (join "," .Values.disableMetrics)
  "RECORD_DIR" $recording
  "RECORD_SIZE" (ternary (dig "size" "" $record) "" (ne $recording ""))
  "POST_EVENTS" (ternary "true" "" (dig "enabled" false (.Values.events | default dict)))
  "POD_SPECS" (ternary "true" "" (dig "enabled" false (.Values.podSpecs | default dict)))
  "POD_LABELS" (join "," .Values.podLabels) }}
{{- $apiserver := include "cristat.apiserver" . }}
{{- if $apiserver }}
  {{- $_ := set $env "PUSH_TO" (print .Release.Namespace "/" $apiserver) }}
  {{- $_ := set $env "PUSH_TOKEN_FILE" "/push/token" }}
{{- end }}
{{- $pki := include "cristat.kubeletPki" . }}
{{- $certificate := list "" "" }}
{{- if eq .Values.tls.source "secret" }}
  {{- $certificate = list "/tls/tls.crt" "/tls/tls.key" }}
{{- else if $pki }}
  {{- $both := print $pki "/kubelet-server-current.pem" }}
  {{- $certificate = list $both $both }}
{{- else if eq .Values.tls.source "kubelet" }}
  {{- $certificate = list (print "/host" $layout.serving ".crt") (print "/host" $layout.serving ".key") }}
{{- end }}
{{- $_ := set $env "TLS_CERT_FILE" (first $certificate) }}
{{- $_ := set $env "TLS_PRIVATE_KEY_FILE" (last $certificate) }}
{{- /* Server-side apply refuses a variable that is listed twice. */}}
{{- $replaced := list }}
{{- range .Values.extraEnv }}
  {{- $replaced = append $replaced .name }}
{{- end }}
{{- $readsProcesses := not (or (has "tasks" .Values.disableMetrics) (has "pids" .Values.disableMetrics)) }}
{{- /*
The runtimes' AppArmor profiles deny, and log, each look at a process of another profile.
Kubernetes takes the profile from a field since 1.30, and from an annotation before that.
*/}}
{{- $confinement := .Values.confinement | default dict | deepCopy }}
{{- $annotations := .Values.podAnnotations | default dict | deepCopy }}
{{- $appArmorKey := "container.apparmor.security.beta.kubernetes.io/cristat" }}
{{- if and $readsProcesses (not $confinement.appArmorProfile) (not (hasKey $annotations $appArmorKey)) }}
  {{- $_ := set $confinement "appArmorProfile" (dict "type" "Unconfined") }}
{{- end }}
{{- $profile := $confinement.appArmorProfile }}
{{- if not $profile }}
  {{- $_ := unset $confinement "appArmorProfile" }}
{{- else if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
  {{- $names := dict "Unconfined" "unconfined" "RuntimeDefault" "runtime/default" "Localhost" (print "localhost/" $profile.localhostProfile) }}
  {{- $_ := set $annotations $appArmorKey (get $names $profile.type) }}
  {{- $_ := unset $confinement "appArmorProfile" }}
{{- end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "cristat.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cristat.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cristat.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: {{ .Values.maxUnavailable }}}
  template:
    metadata:
      labels: {{- include "cristat.labels" . | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "cristat.name" . }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      hostPID: true  # for each pod's network, and its processes
      hostNetwork: true  # metrics-server dials the node's address
      enableServiceLinks: false  # a Service called cristat would set CRISTAT_ variables
      tolerations: {{- toYaml .Values.tolerations | nindent 6 }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 6 }}
      {{- end }}
      affinity:
        nodeAffinity: {{- include "cristat.onLinuxNodes" . | nindent 10 }}
      containers:
      - name: cristat
        image: {{ include "cristat.image" . }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        {{- with .Values.extraArgs }}
        args: {{- prepend . "serve" | toYaml | nindent 8 }}
        {{- end }}
        env:  # not flags, so that `cristat top` and `cristat check` in the pod have them too
        {{- /* Defaults are spelled out in fieldRef and in the token, or a first server-side apply conflicts. */}}
        {{- if not (has "CRISTAT_NODE_NAME" $replaced) }}
        - {name: CRISTAT_NODE_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        {{- end }}
        {{- range $name, $value := $env }}
        {{- if and $value (not (has (print "CRISTAT_" $name) $replaced)) }}
        - {name: CRISTAT_{{ $name }}, value: {{ $value | quote }}}
        {{- end }}
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: https, containerPort: {{ int .Values.port }}}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 10
          timeoutSeconds: 5
        livenessProbe:  # patient, because an overloaded node needs its figures most
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          periodSeconds: 20
          timeoutSeconds: 10
          failureThreshold: 6
        resources: {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          runAsUser: 0  # the runtime's socket is root's
          privileged: false
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          {{- with $confinement }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
          capabilities:
            drop: [ALL]
            add:
            - DAC_READ_SEARCH  # to count files that belong to other users
            {{- if $readsProcesses }}
            - SYS_PTRACE  # to see a process's sockets and its disk I/O
            {{- end }}
            {{- if $bpf }}
            - BPF  # this and the next are given up once the programs are loaded
            - PERFMON
            {{- end }}
        volumeMounts:
        - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
        - {name: socket, mountPath: /run/cristat-daemonset}
        {{- if $apiserver }}
        - {name: push, mountPath: /push, readOnly: true}
        {{- end }}
        {{- with $recording }}
        # At the same path, so that a cristat on the node finds it where the agent says.
        - {name: recording, mountPath: {{ quote . }}}
        {{- end }}
        {{- if $pki }}
        # At the same path, because the current certificate is an absolute link.
        - {name: tls, mountPath: {{ $pki | quote }}, readOnly: true}
        {{- else if eq .Values.tls.source "secret" }}
        - {name: tls, mountPath: /tls, readOnly: true}
        {{- end }}
      volumes:
      - {name: host, hostPath: {path: /, type: Directory}}
      - {name: socket, hostPath: {path: /run/cristat-daemonset, type: DirectoryOrCreate}}
      {{- if $apiserver }}
      - name: push
        projected:
          sources:
          - serviceAccountToken: {path: token, audience: cristat-apiserver, expirationSeconds: 3600}
      {{- end }}
      {{- with $recording }}
      - {name: recording, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
      {{- end }}
      {{- if $pki }}
      # Made if it is missing, so that the pod starts and says what it waits for.
      - {name: tls, hostPath: {path: {{ $pki | quote }}, type: DirectoryOrCreate}}
      {{- else if eq .Values.tls.source "secret" }}
      - {name: tls, secret: {secretName: {{ required "tls.source is secret, so tls.secretName is needed" .Values.tls.secretName | quote }}}}
      {{- end }}
