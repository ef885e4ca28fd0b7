rule labels:
    """Read a data set's label files and binarize them."""
    localrule: True
    input:
        request=request("labels"),
    output:
        marker("labels"),
    log:
        log_of("labels"),
    shell:
        "safeshift step labels {input.request:q}" + LOGGED


rule preprocess:
    """Decode each image once, and fingerprint the data."""
    input:
        needs("preprocess"),
        request=request("preprocess"),
    output:
        marker("preprocess"),
    log:
        log_of("preprocess"),
    threads: 64  # Snakemake lowers this to --cores
    resources:
        mem_mb=8000,
        runtime=240,
    shell:
        "safeshift step preprocess {input.request:q} --threads {threads}" + LOGGED


checkpoint prepared:
    """A report's data are read and hashed. None of its runs is planned, let alone trained, before this."""
    localrule: True
    input:
        needs("prepared"),
    output:
        marker("prepared"),


rule backbone:
    """Fetch pretrained weights on the submitting machine: compute nodes need no network."""
    localrule: True
    input:
        request=request("backbone"),
    output:
        marker("backbone"),
    log:
        log_of("backbone"),
    shell:
        "safeshift step backbone {input.request:q}" + LOGGED
