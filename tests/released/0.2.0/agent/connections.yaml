connections:
  files:
    url: ${FILES}
    allow:
      - write
  crm:
    url: sqlite:///${FILES}/crm.db
    allow:
      - write
      - preview
      - mend
