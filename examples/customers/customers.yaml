kind: pipeline
name: Clean Customers
description: Tidies a sign-up, and adds the sales region of its country.
inputs:
  customers:
    columns: {id: text, name: text, email: text, phone: text, country: text, joined: text}
  countries:
    columns: {code: text, region: text}
steps:
  - trim: {columns: [name, email, country]}
  - change_case: {columns: [email], to: lower}
  - change_case: {columns: [country], to: upper}
  - check: {name: has_email, rule: "email like '%_@_%'"}
  - filter: {where: "split_part(email, '@', 2) <> 'test.invalid'"}
  - standardize_phone: {column: phone, region_column: country, on_error: keep}
  - convert: {column: joined, to: date, formats: ["%Y-%m-%d", "%d %b %Y"]}
  - join: {with: countries, on: {country: code}}
tests:
  - name: keeps leading zeros, and NA is Namibia
    given:
      customers: [{id: "007", email: " A@Example.COM ", country: na, joined: 3 Feb 2024}]
      countries: [{code: NA, region: Africa}]
    expect:
      result: [{id: "007", email: a@example.com, joined: 2024-02-03, region: Africa}]
---
kind: service
name: clean-customers
description: Cleans sign-ups as they arrive.
pipeline: Clean Customers
engine: plant-1
inputs:
  countries: {connection: files, dataset: countries.csv, cache: 5m}
