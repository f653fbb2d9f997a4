apiVersion: v2
name: mtls
description: A client and a server that each read their key pair and their trust once
version: 1.0.0
dependencies:
  - {name: slipway, version: "*", repository: "file://../../../chart"}
