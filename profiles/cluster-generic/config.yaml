# snakemake --profile profiles/cluster-generic
# Keep the submit command of your scheduler. It must print the job's id alone.
# A job that has left the queue counts as done, and Snakemake then notices if its output is missing.
# While the scheduler cannot be reached, a job counts as running.
executor: cluster-generic
jobs: 100
local-cores: 2 # downloads, tables and figures run on the submitting host
latency-wait: 60 # shared file systems show new files late
retries: 1 # with twice the memory and time

# PBS
cluster-generic-submit-cmd: >-
  qsub -V -j oe -o logs/ -l select=1:ncpus={threads}:mem={resources.mem_mb}mb$([
  {resources.gpu} = 0 ] || echo :ngpus={resources.gpu})
  -l walltime=$(({resources.runtime} * 60))
cluster-generic-cancel-cmd: qdel
cluster-generic-status-cmd: >-
  sh -c 'qstat -f "$0" 2>&1 | grep -qiE "job_state = [CF]|unknown job|job has finished" && echo success || echo running'

# SGE, which counts memory for each slot. Its h_vmem would limit addresses, of which numba needs many.
# cluster-generic-submit-cmd: >-
#   qsub -terse -V -cwd -j y -o logs/ -pe smp {threads}
#   -l mem_free=$(({resources.mem_mb} / {threads}))M,h_rt=$(({resources.runtime} * 60))
# cluster-generic-cancel-cmd: qdel
# cluster-generic-status-cmd: sh -c 'qstat -j "$0" 2>&1 | grep -q "do not exist" && echo success || echo running'

# LSF
# cluster-generic-submit-cmd: >-
#   sh -c 'bsub -o logs/%J.out -n {threads} -R "span[hosts=1]" -M {resources.mem_mb}MB
#   -W {resources.runtime} "$0" | grep -oE "[0-9]+" | head -n 1'
# cluster-generic-cancel-cmd: bkill
# cluster-generic-status-cmd: >-
#   sh -c 'bjobs -noheader -o stat "$0" 2>&1 | grep -qE "DONE|EXIT|is not found" && echo success || echo running'
