# Values for metrics-server's own Helm chart that point it at cristat. It verifies each node by the
# cluster's CA, so either install cristat with --set tls.source=kubelet, or give metrics-server
# --set 'args={--kubelet-insecure-tls}'.
#
# The port is the same for all nodes: those without cristat lose their metrics.
defaultArgs:  # as the chart's, less --kubelet-use-node-status-port, which would win over the port
- --cert-dir=/tmp
- --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
- --kubelet-port=10270
- --metric-resolution=10s
- --kubelet-request-timeout=9s
- --node-selector=kubernetes.io/os=linux,type!=virtual-kubelet,virtualization!=virtualnode2,eks.amazonaws.com/compute-type!=fargate
