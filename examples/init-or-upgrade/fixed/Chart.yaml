apiVersion: v2
name: gateway
description: A gateway that Slipway migrates
version: 0.1.0
dependencies:
  - {name: slipway, version: "*", repository: "file://../../../chart"}
