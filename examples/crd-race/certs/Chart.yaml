apiVersion: v2
name: certs
description: An operator with a CRD, and a webhook that brings its own certificate
version: 1.0.0
