# For the Open Brewery DB's breweries.csv and OurAirports' countries.csv.
kind: pipeline
name: breweries
inputs:
  breweries:
    columns: {id: text, name: text, city: text, postal_code: text, country: text, phone: text}
    extra: pass
  countries:
    columns: {code: text, name: text, continent: text}
steps:
  - trim: {columns: [name, city, postal_code, country, phone]}
  - join:
      with: countries
      on: {country: name}
      columns: {country_code: code, continent: continent}
  - standardize_phone: {column: phone, region_column: country_code, on_error: keep}
  - check:
      name: us_postal_code
      rule: country <> 'United States' or regexp_like(postal_code, '^[0-9]{5}(-[0-9]{4})?$')
