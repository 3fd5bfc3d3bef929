apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tidegate-agent
resources: [namespace.yaml, statefulset.yaml, services.yaml, disruption-budget.yaml]
images:
  - {name: tidegate, newName: registry.example.com/tidegate, newTag: 0.2.0}
