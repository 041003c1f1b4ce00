- &check
  id: skillmill-check
  name: skillmill check
  description: Scan the agent skills that a commit touches.
  entry: skillmill check --changed-files
  language: python
  types: []
  types_or: [file, symlink]
  require_serial: true
- <<: *check
  id: skillmill-check-system
  description: The same, with the skillmill that is already on PATH.
  language: system
