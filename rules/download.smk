# No other rule depends on these: a download this large starts only when it is asked for by name.
# They declare no output, because Snakemake would delete it, and with it the means to resume.
from safeshift.cli.data import OpenSet

for open_set in OpenSet:

    rule:
        name:
            f"download_{open_set}"
        localrule: True
        params:
            name=open_set.value,
            data_root=lambda wildcards: str(PARAMS.data_root),
        log:
            f"logs/download/{open_set}.log",
        shell:
            "safeshift download {params.name} --data-root {params.data_root:q}" + LOGGED
