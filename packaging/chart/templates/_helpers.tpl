{{- define "cristat.name" -}}
{{ contains "cristat" .Release.Name | ternary .Release.Name (printf "%s-cristat" .Release.Name) }}
{{- end }}

{{- define "cristat.selector" -}}
app.kubernetes.io/name: cristat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- /* Takes a selector's text and maps of further labels. Of two values for a key, the first wins. */}}
{{- define "cristat.withLabels" -}}
{{- first . }}
{{- $taken := first . | fromYaml }}
{{- range rest . }}
{{- range $key, $value := . }}
{{- if not (hasKey $taken $key) }}
{{- $_ := set $taken $key $value }}
{{ quote $key }}: {{ quote $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "cristat.labels" -}}
{{ include "cristat.withLabels" (list (include "cristat.selector" .) .Values.commonLabels) }}
{{- end }}

{{- /*
Where each runtime or distribution keeps things on the node. `serving` is kubelet's certificate and
key, less .crt and .key, where kubelet does not ask the cluster for them. `clientCA` is kubelet's
authority for clients, where that is not the one of the service accounts.
*/}}
{{- define "cristat.layouts" -}}
containerd:
  socket: /run/containerd/containerd.sock
crio:
  socket: /run/crio/crio.sock
k3s:
  socket: /run/k3s/containerd/containerd.sock
  serving: /var/lib/rancher/k3s/agent/serving-kubelet
  clientCA: /var/lib/rancher/k3s/agent/client-ca.crt
rke2:
  socket: /run/k3s/containerd/containerd.sock
  serving: /var/lib/rancher/rke2/agent/serving-kubelet
  clientCA: /var/lib/rancher/rke2/agent/client-ca.crt
k0s:
  socket: /run/k0s/containerd.sock
  kubeletRoot: /var/lib/k0s/kubelet
microk8s:
  socket: /var/snap/microk8s/common/run/containerd.sock
  kubeletRoot: /var/snap/microk8s/common/var/lib/kubelet
  serving: /var/snap/microk8s/current/certs/kubelet
{{- end }}

{{- define "cristat.layout" -}}
{{ get (include "cristat.layouts" . | fromYaml) .Values.runtime | toYaml }}
{{- end }}

{{- define "cristat.kubeletRoot" -}}
{{ coalesce .Values.kubeletRoot (include "cristat.layout" . | fromYaml).kubeletRoot "/var/lib/kubelet" }}
{{- end }}

{{- /* The folder of the certificate that kubelet asks the cluster for, if that one is served. */}}
{{- define "cristat.kubeletPki" -}}
{{- if and (eq .Values.tls.source "kubelet") (not (include "cristat.layout" . | fromYaml).serving) -}}
{{ .Values.tls.kubeletCertDir | default (print (include "cristat.kubeletRoot" .) "/pki") | clean }}
{{- end }}
{{- end }}

{{- /*
As the pod sees it. A missing file stops the agent, and a distribution's folder can be moved, so its
authority is taken only where the pod needs that folder anyway.
*/}}
{{- define "cristat.clientCA" -}}
{{- $wanted := .Values.tls.clientCA | default "cluster" }}
{{- $own := (include "cristat.layout" . | fromYaml).clientCA }}
{{- if hasPrefix "/" $wanted -}}
/host{{ $wanted }}
{{- else if and (eq $wanted "cluster") $own (eq .Values.tls.source "kubelet") -}}
/host{{ $own }}
{{- else if eq $wanted "cluster" -}}
/var/run/secrets/kubernetes.io/serviceaccount/ca.crt
{{- end }}
{{- end }}

{{- define "cristat.makesScraper" -}}
{{ if and .Values.podMonitor.enabled (not .Values.podMonitor.tokenSecretName) }}true{{ end }}
{{- end }}

{{- define "cristat.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- /* One term, so that all must hold. */}}
{{- define "cristat.onLinuxNodes" -}}
requiredDuringSchedulingIgnoredDuringExecution:
  nodeSelectorTerms:
  - matchExpressions:
    - {key: kubernetes.io/os, operator: In, values: [linux]}
    - {key: type, operator: NotIn, values: [virtual-kubelet]}
    - {key: virtualization, operator: NotIn, values: [virtualnode2]}
    - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
{{- end }}

{{- /* The server's name, or nothing if it is off. */}}
{{- define "cristat.apiserver" -}}
{{ if (.Values.apiserver).enabled }}{{ include "cristat.name" . }}-apiserver{{ end }}
{{- end }}

{{- /* They differ from the agents', or the DaemonSet would select the server's pods. */}}
{{- define "cristat.apiserverSelector" -}}
app.kubernetes.io/name: cristat-apiserver
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cristat.apiserverLabels" -}}
{{ include "cristat.withLabels" (list (include "cristat.apiserverSelector" .) .Values.commonLabels) }}
{{- end }}

{{- /* On the node's network, 10250 is kubelet's. */}}
{{- define "cristat.apiserverPort" -}}
{{- $port := int .Values.apiserver.port }}
{{- if and .Values.apiserver.hostNetwork (eq $port 10250) }}10272{{ else }}{{ $port }}{{ end }}
{{- end }}

{{- /* The second scheduler's name, or nothing if it is off. */}}
{{- define "cristat.scheduler" -}}
{{ if (.Values.scheduler).enabled }}{{ include "cristat.name" . }}-scheduler{{ end }}
{{- end }}

{{- define "cristat.schedulerSelector" -}}
app.kubernetes.io/name: cristat-scheduler
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cristat.schedulerLabels" -}}
{{ include "cristat.withLabels" (list (include "cristat.schedulerSelector" .) .Values.commonLabels) }}
{{- end }}

{{- /* Nothing if the server serves no extender. */}}
{{- define "cristat.extenderPort" -}}
{{ if or .Values.apiserver.extender (include "cristat.scheduler" .) }}{{ .Values.apiserver.extenderPort | default 10273 | int }}{{ end }}
{{- end }}

{{- /* The Secret with the server's certificate, unless the server makes that itself. */}}
{{- define "cristat.givenSecret" -}}
{{- $tls := .Values.apiserver.tls | default dict }}
{{- if ($tls.certManager).enabled }}{{ include "cristat.apiserver" . }}-issued{{ else }}{{ $tls.secretName | default "" }}{{ end }}
{{- end }}

{{- /* Takes the root and an object from `lookup`. Helm deletes such an object once it is not rendered. */}}
{{- define "cristat.isOfRelease" -}}
{{- $release := (first .).Release }}
{{- $marks := dig "metadata" "annotations" dict (last .) }}
{{- if and (eq (get $marks "meta.helm.sh/release-name") $release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $release.Namespace) }}true{{ end }}
{{- end }}

{{- /*
Whether the server keeps its APIServices. With a given caBundle the chart does, unless it would have to
take them from another server or from this one.
*/}}
{{- define "cristat.serverRegisters" -}}
{{- $live := lookup "v1" "ConfigMap" .Release.Namespace (include "cristat.apiserver" .) }}
{{- $isServers := and $live (not (include "cristat.isOfRelease" (list . $live))) }}
{{- if or (not (.Values.apiserver.tls).caBundle) .Values.apiserver.takeOver $isServers }}true{{ end }}
{{- end }}

{{- /* The groups that the server is to serve, with their versions and the value that switches each. */}}
{{- define "cristat.apis" -}}
{{- if .Values.apiserver.resourceMetrics }}
resource: {group: metrics.k8s.io, versions: [v1beta1, v1], usualOwner: metrics-server, value: resourceMetrics}
{{- end }}
{{- if .Values.apiserver.customMetrics }}
custom: {group: custom.metrics.k8s.io, versions: [v1beta1, v1beta2], usualOwner: prometheus-adapter, value: customMetrics}
{{- end }}
{{- if .Values.apiserver.externalMetrics }}
external: {group: external.metrics.k8s.io, versions: [v1beta1], usualOwner: KEDA, value: externalMetrics}
{{- end }}
{{- if .Values.apiserver.queries }}
queries: {group: cristat.io, versions: [v1], usualOwner: another release of this chart, value: queries}
{{- end }}
{{- end }}
