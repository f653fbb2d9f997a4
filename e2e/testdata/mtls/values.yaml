slipway:
  image: {repository: example.com/slipway, tag: "1"}
  config:
    ca: {secret: ca, minOverlap: 1s}
    certificates:
      - {secret: server-tls, services: [server]}
      - {secret: client-tls, usages: [client], commonName: client}
    workloads:
      - {kind: Deployment, selector: tls=mutual}
