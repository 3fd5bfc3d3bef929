"""The gateway's database. Each function takes the transaction that it runs in."""
