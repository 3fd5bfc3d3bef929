apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tidegate
resources: [namespace.yaml, statefulset.yaml, services.yaml, disruption-budget.yaml]
images:
  - {name: tidegate, newName: registry.example.com/tidegate, newTag: 0.2.0}
configMapGenerator:
  - name: gateway
    literals:
      - PUBLIC_HOST=tidegate.example.com
      # Agents dial gateway-0.TUNNEL_DOMAIN, gateway-1.TUNNEL_DOMAIN and so on.
      - TUNNEL_DOMAIN=tidegate.example.com
