# Made from ../chart by ../make-manifests. Change it through kustomization.yaml.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cristat
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: cristat
    app.kubernetes.io/instance: "cristat"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cristat-reader
  labels:
    app.kubernetes.io/name: cristat
    app.kubernetes.io/instance: "cristat"
rules:
- {apiGroups: [""], resources: [nodes/metrics, nodes/stats], verbs: [get]}
---
# cristat may ask who a client is, and what it may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cristat
  labels:
    app.kubernetes.io/name: cristat
    app.kubernetes.io/instance: "cristat"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
- {kind: ServiceAccount, namespace: "kube-system", name: cristat}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cristat
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: cristat
    app.kubernetes.io/instance: "cristat"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cristat
      app.kubernetes.io/instance: "cristat"
  updateStrategy:
    rollingUpdate: {maxUnavailable: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cristat
        app.kubernetes.io/instance: "cristat"
      annotations:
        container.apparmor.security.beta.kubernetes.io/cristat: unconfined
    spec:
      serviceAccountName: cristat
      priorityClassName: "system-node-critical"
      hostPID: true  # for each pod's network, and its processes
      hostNetwork: true  # metrics-server dials the node's address
      enableServiceLinks: false  # a Service called cristat would set CRISTAT_ variables
      tolerations:
      - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: kubernetes.io/os, operator: In, values: [linux]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
              - {key: virtualization, operator: NotIn, values: [virtualnode2]}
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
      containers:
      - name: cristat
        image: "localhost/cristat:0.3.0"
        imagePullPolicy: IfNotPresent
        env:  # not flags, so that `cristat top` and `cristat check` in the pod have them too
        - {name: CRISTAT_NODE_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}
        - {name: CRISTAT_CGROUP_ROOT, value: "/host/sys/fs/cgroup"}
        - {name: CRISTAT_CLIENT_CA_FILE, value: "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"}
        - {name: CRISTAT_HOST_ROOT, value: "/host"}
        - {name: CRISTAT_HTTPS, value: ":10270"}
        - {name: CRISTAT_KUBELET_ROOT, value: "/var/lib/kubelet"}
        - {name: CRISTAT_LISTEN, value: "unix:///run/cristat-daemonset/cristat.sock"}
        - {name: CRISTAT_READ_ONLY, value: "true"}
        - {name: CRISTAT_RECORD_DIR, value: "/var/lib/cristat"}
        - {name: CRISTAT_RECORD_SIZE, value: "512Mi"}
        - {name: CRISTAT_RUNTIME_ENDPOINT, value: "unix:///host/run/containerd/containerd.sock"}
        ports:
        - {name: https, containerPort: 10270}
        readinessProbe:
          httpGet: {scheme: HTTPS, port: https, path: /readyz}
          periodSeconds: 10
          timeoutSeconds: 5
        livenessProbe:  # patient, because an overloaded node needs its figures most
          httpGet: {scheme: HTTPS, port: https, path: /healthz}
          periodSeconds: 20
          timeoutSeconds: 10
          failureThreshold: 6
        resources:
          limits:
            cpu: 500m
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          runAsUser: 0  # the runtime's socket is root's
          privileged: false
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          seLinuxOptions:
            type: spc_t
          seccompProfile:
            type: RuntimeDefault
          capabilities:
            drop: [ALL]
            add:
            - DAC_READ_SEARCH  # to count files that belong to other users
            - SYS_PTRACE  # to see a process's sockets and its disk I/O
            - BPF  # this and the next are given up once the programs are loaded
            - PERFMON
        volumeMounts:
        - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
        - {name: socket, mountPath: /run/cristat-daemonset}
        # At the same path, so that a cristat on the node finds it where the agent says.
        - {name: recording, mountPath: "/var/lib/cristat"}
      volumes:
      - {name: host, hostPath: {path: /, type: Directory}}
      - {name: socket, hostPath: {path: /run/cristat-daemonset, type: DirectoryOrCreate}}
      - {name: recording, hostPath: {path: "/var/lib/cristat", type: DirectoryOrCreate}}
