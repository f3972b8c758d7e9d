"""The study driver, and a package for each study type."""
