image: example.com/standin:1
replicas: 3

slipway:
  image:
    repository: example.com/slipway
    tag: "1"
  config:
    timeout: 4m # under Helm's 5m, so that the Job gets to say what it was waiting for
    ca:
      secret: shop-ca
    certificates:
      - secret: shop-tls
        services: [shop-webhook]
    caBundles:
      - ValidatingWebhookConfiguration/shop-{{ .Release.Namespace }}
    databases:
      - name: main
        connection:
          url: {secret: postgres, key: uri}
        sql: {path: /migrations}
    workloads:
      - Deployment/shop
  migrations:
    files:
      00001_carts.sql: |
        -- +goose Up
        CREATE TABLE carts (id bigint PRIMARY KEY, owner text NOT NULL);
