apiVersion: v2
name: shop
description: A three-replica webhook with a PostgreSQL schema
version: 1.0.0
dependencies:
  - name: slipway
    version: "*"
    repository: file://../../../chart
