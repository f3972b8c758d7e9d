"""The Snakemake launcher, and the support code of the rules in workflow/."""
