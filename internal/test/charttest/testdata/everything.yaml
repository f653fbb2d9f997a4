image: {repository: example.com/slipway, tag: 20250101}
preInstall: {enabled: true, databases: [main]}
renewal: {schedule: "17 3 * * *"}
app: {image: "example.com/{{ .Release.Name }}:1"}
sidecars: [{name: proxy, image: "example.com/{{ .Release.Name }}-proxy", args: ["--format={{.}}"]}]
initContainers: [{name: roles, image: example.com/psql}]
migrations:
  files:
    1_carts.sql: |
      -- +goose Up
      CREATE TABLE carts (grid int[] DEFAULT '{{1}}', note text DEFAULT '${x}');
config:
  secrets:
    - {secret: shop-keys, generate: {session-key: {length: 50}}}
  ca: {secret: "{{ .Release.Name }}-ca"}
  certificates:
    - {secret: shop-tls, services: ["{{ .Release.Name }}"], validity: 90d}
    - {secret: agent-tls, namespace: edge, usages: [client], commonName: agent}
  caBundles:
    - "ValidatingWebhookConfiguration/{{ .Release.Name }}"
    - {ref: apiservice/v1.shop.example, optional: true}
    - {ref: ConfigMap/shop-trust, key: ca.crt}
  waitFor:
    - StatefulSet/postgres
    - {ref: clusters.postgresql.cnpg.io/db, namespace: data, condition: Ready}
  databases:
    - name: main
      connection:
        url: {secret: db-app, key: uri}
        port: 5432
        tls: {ca: {secret: db-ca, key: ca.crt, namespace: data}}
      sql: {path: /migrations}
    - name: gateway
      commands:
        upgrade: [gateway, migrate, "{{ not a template }}"]
  objects:
    - resource: datastores.shop.example
      manifest: {apiVersion: shop.example/v1, kind: DataStore, metadata: {name: default}, spec: {text: "{{ kept }}", size: 10000000}}
      bypassWebhooks: [MutatingWebhookConfiguration/operator]
  hold: false
  workloads:
    - {ref: Deployment/shop, databases: [gateway], secrets: [shop-tls, license]}
    - {kind: DaemonSet, selector: app=agent, namespace: edge}
