name: hermes-sidecar
kind: standalone
description: Gates, an anchored editor and extension hooks from hermes-sidecar
