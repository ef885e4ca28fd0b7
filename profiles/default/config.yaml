# Snakemake applies this profile by itself.
rerun-triggers: mtime # results are named by their content, so nothing else need trigger a rerun
rerun-incomplete: true
nolock: true # rules/common.smk takes a lock that a killed process cannot leave behind
keep-going: true # one failed run does not stop the others
scheduler: greedy # the default scheduler is slow on thousands of jobs
scheduler-subsample: 50
max-inventory-time: 0 # a cached folder listing would miss the requests that planning writes
