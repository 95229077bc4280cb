apiVersion: v2
name: webhook
description: A backend and one trust point, whose certificate comes from wherever the values say
version: 0.1.0
