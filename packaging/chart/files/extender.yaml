# An entry of `extenders` in a KubeSchedulerConfiguration. It also needs `urlPrefix` and `tlsConfig`.
prioritizeVerb: prioritize
weight: 5
enableHTTPS: true
nodeCacheCapable: true
# Each pod waits this long while cristat is frozen, and is then placed by the scheduler's own scores.
httpTimeout: 100ms
ignorable: true
