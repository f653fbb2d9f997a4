# The shop's webhook guards this object, so it can be applied only once the webhook serves.
apiVersion: v1
kind: ConfigMap
metadata:
  name: first-cart
  labels: {example.com/guarded: "true"}
data:
  owner: ada
