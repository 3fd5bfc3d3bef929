"""What PostgreSQL, MySQL and SQLite share: the site reads and writes their rows through a driver."""
