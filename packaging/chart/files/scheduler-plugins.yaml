# The `plugins` of a profile that uses the extender. These are three times the usual weights, so that
# a pod's own preferences count for as much beside the extender as they usually do beside requests.
score:
  enabled:
  - {name: TaintToleration, weight: 9}
  - {name: NodeAffinity, weight: 6}
  - {name: InterPodAffinity, weight: 6}
  - {name: PodTopologySpread, weight: 6}
