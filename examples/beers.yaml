# Turns dirty.csv of the Raha benchmark's beers into its clean.csv.
kind: pipeline
name: beers
inputs:
  beers:
    columns: {ounces: text, abv: text, ibu: text, city: text, state: text}
    extra: pass
steps:
  # "12.0 oz. Silo Can" is 12.
  - extract: {column: ounces, pattern: '^([0-9.]+) (?:oz|OZ|ounce)'}
  - replace: {columns: [ounces], pattern: '\.0$'}
  # The percent sign is a stray: the numbers are fractions already, some with a float's noise.
  - parse_number: {column: abv, to: float, decimal_mark: ".", percent: number}
  - derive: {column: abv, value: "round(abv, 3)"}
  - null_if: {columns: [ibu], values: [N/A]}
  - parse_number: {column: ibu, to: integer}
  # A missing state stands at the end of the city.
  - concat: {columns: [city, state], into: city}
  - drop_columns: {columns: [state]}
  - extract: {column: city, pattern: '^(.+) ([A-Z]{2})$', into: [city, state]}
tests:
  - name: mends a row
    given:
      beers: [{ounces: 12.0 oz. Silo Can, abv: 0.052000000000000005%, ibu: N/A, city: Saint Louis MO}]
    expect:
      result: [{ounces: "12", abv: 0.052, ibu: null, city: Saint Louis, state: MO}]
