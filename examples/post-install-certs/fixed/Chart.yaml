apiVersion: v2
name: identity
description: A server and a client whose certificates come from Slipway
version: 0.1.0
dependencies:
  - {name: slipway, version: "*", repository: "file://../../../chart"}
