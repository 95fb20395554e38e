apiVersion: v2
name: cristat
description: Container stats for crictl, metrics-server and Prometheus, from every node
version: 0.1.0
appVersion: 0.1.0
