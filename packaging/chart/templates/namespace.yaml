{{- /* What the pods need of their namespace. */}}
{{- $name := include "cristat.name" . }}
{{- $namespace := .Release.Namespace }}
{{- $label := "pod-security.kubernetes.io/enforce" }}
{{- $level := dig "metadata" "labels" $label "" (lookup "v1" "Namespace" "" $namespace) }}
{{- if and $level (ne $level "privileged") }}
  {{- fail (printf "the namespace %s enforces the Pod Security level %s, which forbids the agents' hostPID, hostNetwork and hostPath. Choose another namespace, or run: kubectl label --overwrite namespace %s %s=privileged" $namespace $level $namespace $label) }}
{{- end }}
{{- if ne $namespace "kube-system" }}
{{- $classes := list }}
{{- range list .Values.priorityClassName
  (and (include "cristat.apiserver" .) .Values.apiserver.priorityClassName)
  (and (include "cristat.scheduler" .) .Values.scheduler.priorityClassName) }}
  {{- if has . (list "system-node-critical" "system-cluster-critical") }}
    {{- $classes = append $classes . | uniq }}
  {{- end }}
{{- end }}
{{- with $classes }}
---
# GKE admits these priority classes only in a namespace that has a quota for them. It limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ $name }}-critical-pods
  namespace: {{ quote $namespace }}
  labels: {{- include "cristat.labels" $ | nindent 4 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: {{ toJson . }}}
{{- end }}
{{- /*
Without the label, the cluster's default level holds, which no API tells. A DaemonSet is accepted even
if its pods will not be, so Helm first asks for one such pod. `helm template` sees no kube-system.
*/}}
{{- if and (not $level) (lookup "v1" "Namespace" "" "kube-system") }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-needs-privileged-pod-security
  namespace: {{ quote $namespace }}
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
  {{- with .Values.commonLabels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  restartPolicy: Never
  hostPID: true
  automountServiceAccountToken: false
  tolerations: {{- toYaml .Values.tolerations | nindent 2 }}
  {{- with .Values.nodeSelector }}
  nodeSelector: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with .Values.imagePullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 2 }}
  {{- end }}
  affinity:
    nodeAffinity: {{- include "cristat.onLinuxNodes" . | nindent 6 }}
  containers:
  - name: version
    image: {{ include "cristat.image" . }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args: [--version]
    resources: {{- toYaml .Values.resources | nindent 6 }}
    securityContext:
      runAsUser: 65534
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
{{- end }}
{{- end }}
