"""One module per group of tables. A change here needs a migration."""
