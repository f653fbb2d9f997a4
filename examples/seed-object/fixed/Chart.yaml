apiVersion: v2
name: operator
description: An operator whose first object gets past its own webhook
version: 1.0.0
dependencies:
  - name: slipway
    version: "*"
    repository: file://../../../chart
