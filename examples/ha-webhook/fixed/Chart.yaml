apiVersion: v2
name: tenants
description: A webhook that serves from all three replicas after one install
version: 1.0.0
dependencies:
  - name: slipway
    version: "*"
    repository: file://../../../chart
