# snakemake --profile profiles/slurm        See docs/cluster.md.
executor: slurm
jobs: 100 # at most this many queued or running
cores: 64 # caps the threads of one job
local-cores: 2 # evaluation and reports run on the submitting machine
retries: 3 # a retried run resumes from its checkpoint
slurm-status-command: squeue # works without an accounting database; otherwise sacct does too
latency-wait: 60 # seconds for a shared file system to show a job's files
set-threads:
  preprocess: 8

# Without these, Slurm's defaults apply.
# default-resources:
#   slurm_account: my_account
#   slurm_partition: gpu
