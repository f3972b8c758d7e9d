# snakemake --profile profiles/slurm
# Name a partition or an account with `--default-resources slurm_partition=NAME slurm_account=NAME`.
executor: slurm
jobs: 100
local-cores: 2 # downloads, tables and figures run on the submitting host
latency-wait: 60 # shared file systems show new files late
retries: 1 # with twice the memory and time
