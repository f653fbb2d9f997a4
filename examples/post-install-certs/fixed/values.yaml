slipway:
  image: {repository: example.com/slipway, tag: "1"}
  config:
    ca: {secret: grpc-ca}
    certificates:
      - {secret: grpc-server-tls, services: [server]}
      - {secret: grpc-client-tls, usages: [client], commonName: grpc-client}
    tasks:
      # A set-up script that uses the server's API, with the client's certificate and variables.
      - {name: register, from: Deployment/client, run: [/standin, mtls-call]}
    workloads: [Deployment/server, Deployment/client]
