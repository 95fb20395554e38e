# Scales the Deployment `web` on a metric of each kind. Each proposes a count, and the highest wins.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 10
  metrics:
  # Its pods reach their CPU limit in over a quarter of their periods.
  - type: Pods
    pods:
      metric: {name: cpu_throttled_ratio}
      target: {type: AverageValue, averageValue: 250m}
  # The application's own count of requests.
  - type: Pods
    pods:
      metric: {name: http_requests_per_second}
      target: {type: AverageValue, averageValue: "100"}
  # One replica for each 100 kB a second that the pod gateway-0 receives.
  - type: Object
    object:
      describedObject: {apiVersion: v1, kind: Pod, name: gateway-0}
      metric: {name: received_bytes_per_second}
      target: {type: AverageValue, averageValue: 100k}
  # One replica for each 50 millicores that the namespace `producers` uses.
  - type: External
    external:
      metric:
        name: namespace_cpu_cores
        selector: {matchLabels: {namespace: producers}}
      target: {type: AverageValue, averageValue: 50m}
