apiVersion: v2
name: workload
description: A workload and a Service, with the fields that upgrades leave behind
version: 0.1.0
