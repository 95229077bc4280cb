apiVersion: v2
name: exported
version: 1.0.0
