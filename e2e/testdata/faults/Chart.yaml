apiVersion: v2
name: faults
description: One fault at a time, for each error that slipway lint reports
version: 1.0.0
dependencies:
  - name: slipway
    version: "*"
    repository: file://../../../chart
    condition: withSlipway
