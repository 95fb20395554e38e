apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cristat.yaml]
images:
- name: localhost/cristat
  newName: localhost/cristat  # where you have put dist/cristat-image.tar
