apiVersion: v2
name: genca
description: A backend whose certificate is generated at every render
version: 0.1.0
