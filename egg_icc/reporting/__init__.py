"""Results for people to read: tables, plots and self-contained HTML pages."""
