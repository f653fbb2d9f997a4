apiVersion: v2
name: tenants
description: A webhook that fills its own Secret, and then serves from one replica of three
version: 1.0.0
