# A few dozen skills of our own that exercise every stage. README.md says which does what.
sources:
  - {name: workshop, mechanism: folder, location: workshop, tier: vendor}
  - {name: commons, mechanism: folder, location: commons, tier: curated}
  - {name: garage, mechanism: folder, location: garage, tier: community}
  - {name: mirror, mechanism: folder, location: mirror, tier: aggregator}
