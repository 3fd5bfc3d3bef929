# tidegate test examples/telemetry/analog.yaml --home examples/telemetry
kind: pipeline
name: analog
inputs:
  readings:
    columns: {point: text, raw: integer}
steps:
  - plugin: {name: scale, module: scaling, class: Scale, settings: {Scaling: {Gain: 0.5, Offset: -20}}}
  - plugin: {module: checks, class: Range, settings: {Limits: {analog: {Low: 0, High: 150}}}}
  - plugin: {module: checks, class: Frozen, settings: {Limits: {FrozenAfter: 3}}}
  - plugin: {module: checks, class: Quality}
  - fahrenheit: {column: value}
tests:
  - name: scales, and flags what is out of range
    given: {readings: [{point: T1, raw: 240}, {point: T1, raw: 400}, {point: T1, raw: -1}]}
    expect:
      result: [{value: 100, fahrenheit: 212, quality: good}, {value: 180, quality: bad}]
      rejected: [{_step: scale, _reason: raw is missing or negative}]
  - name: suspects the third equal reading of a point
    given: {readings: [{point: T1, raw: 90}, {point: T2, raw: 90}, {point: T1, raw: 90}, {point: T1, raw: 90}]}
    expect: {result: [{quality: good}, {quality: good}, {quality: good}, {quality: suspect}]}
