apiVersion: v2
name: operator
description: An operator whose own webhook refuses the object that it needs to start
version: 1.0.0
